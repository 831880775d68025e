weft_library(collect PUBLIC Weft::run PRIVATE Weft::capture)
