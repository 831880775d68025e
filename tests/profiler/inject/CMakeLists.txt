include(WeftCupti)
set(programs "${PROJECT_BINARY_DIR}/tests/bin")

add_executable(recorded-program recorded_program.c)
set_target_properties(recorded-program PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${programs}")
target_link_libraries(recorded-program PRIVATE weft_inject Threads::Threads)
weft_tests(FILES record_test.cpp LIBRARIES weft_test_support DEPENDS weft recorded-program)
weft_tests(FILES capture_parts_test.cpp LIBRARIES weft_capture)
target_sources(capture_parts_test PRIVATE "${PROJECT_SOURCE_DIR}/profiler/inject/fast_clock.cpp")

if(WEFT_HAS_CUPTI)
  find_library(WEFT_CUPTI_LIBRARY libcupti.so.13 HINTS "${WEFT_CUPTI_INCLUDE}/.." PATH_SUFFIXES lib lib64)
endif()
if(NOT WEFT_HAS_CUPTI OR NOT WEFT_CUPTI_LIBRARY)
  add_test(NAME device_capture_test COMMAND sh -c "echo 'Skipped: it needs CUPTI 13, which torch brings.'; exit 77")
  set_tests_properties(device_capture_test PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

target_compile_definitions(record_test PRIVATE WEFT_WHEELS="${WEFT_CUPTI_INCLUDE}/../../..")

# Under the names of the real ones, in a folder that only the tests point at.
add_library(stand_in_cupti SHARED stand_in_cupti.cpp)
add_library(stand_in_driver SHARED stand_in_driver.c)
set_target_properties(stand_in_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(stand_in_cupti stand_in_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${programs}/stand-ins")
target_include_directories(stand_in_cupti SYSTEM PUBLIC ${WEFT_CUPTI_INCLUDES})
target_include_directories(stand_in_cupti PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(stand_in_cupti PRIVATE REAL_CUPTI="${WEFT_CUPTI_LIBRARY}")

add_executable(stand-in-gpu-program stand_in_gpu_program.cpp)
set_target_properties(stand-in-gpu-program PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${programs}")
target_compile_options(stand-in-gpu-program PRIVATE -O0)
target_link_libraries(stand-in-gpu-program PRIVATE stand_in_cupti weft_inject weft_worker weft_capture)

weft_tests(FILES device_capture_test.cpp LIBRARIES weft_test_support
           DEPENDS weft recorded-program stand-in-gpu-program stand_in_driver)
target_compile_definitions(device_capture_test PRIVATE REAL_CUPTI="${WEFT_CUPTI_LIBRARY}")
