add_library(weft_training_checks STATIC training_checks.cpp training_checks.h covering_set.cpp covering_set.h)
target_compile_options(weft_training_checks PRIVATE -O0)
target_link_libraries(weft_training_checks PUBLIC weft_test_support weft_session weft_checkpoint weft_data
                      PRIVATE Qt6::Test fmt::fmt)

add_executable(weft-worker-with-probe probe_encoder.cpp)
target_compile_options(weft-worker-with-probe PRIVATE -O0)
target_link_libraries(weft-worker-with-probe PRIVATE weft_worker weft_runtime weft_model)

add_executable(weft-worker-with-late-device late_worker.cpp late_device.h)
target_compile_options(weft-worker-with-late-device PRIVATE -O0)
target_link_libraries(weft-worker-with-late-device PRIVATE weft_worker weft_runtime weft_model)

weft_tests(LIBRARIES weft_training_checks
           DEPENDS weft weft-worker weft-worker-with-probe weft-worker-with-late-device TIMEOUT 2400)
target_link_libraries(tracer_test PRIVATE weft_runtime weft_model)
target_link_libraries(optimizer_test PRIVATE weft_runtime weft_model)
