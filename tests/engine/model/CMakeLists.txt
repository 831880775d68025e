weft_tests(LIBRARIES weft_model)
