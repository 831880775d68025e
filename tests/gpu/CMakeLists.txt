if(TARGET weft AND TARGET weft-worker)
  add_test(NAME bundle_test
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh" "${PROJECT_BINARY_DIR}" "${WEFT_TORCH_ROOT}")
  set_tests_properties(bundle_test PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77)
endif()
