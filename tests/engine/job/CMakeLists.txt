weft_tests(LIBRARIES Weft::job)
