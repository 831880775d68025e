weft_tests(LIBRARIES weft_checkpoint)
