weft_tests(FILES cli_test.cpp LIBRARIES weft_test_support DEPENDS weft stand-in-worker)
if(TARGET weft-worker)
  weft_tests(FILES cli_training_test.cpp LIBRARIES weft_test_support DEPENDS weft weft-worker)
endif()
