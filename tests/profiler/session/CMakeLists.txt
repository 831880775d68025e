add_executable(stand-in-worker stand_in_worker.cpp)
set_target_properties(stand-in-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
target_link_libraries(stand-in-worker PRIVATE weft_worker)

set(libraries weft_session weft_run weft_test_support)
weft_tests(FILES session_parts_test.cpp session_fault_test.cpp LIBRARIES ${libraries} DEPENDS stand-in-worker)
if(WEFT_ENGINE)
  weft_tests(FILES session_test.cpp job_controller_test.cpp verify_test.cpp LIBRARIES ${libraries}
             DEPENDS weft-worker)
endif()
