weft_tests(FILES cli_test.cpp LIBRARIES weft_test_support DEPENDS weft stand-in-worker)
if(WEFT_ENGINE)
  weft_tests(FILES cli_training_test.cpp LIBRARIES weft_test_support DEPENDS weft weft-worker)
endif()
