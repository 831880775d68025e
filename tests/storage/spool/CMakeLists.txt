weft_tests(LIBRARIES Weft::spool)
