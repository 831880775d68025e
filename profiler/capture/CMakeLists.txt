weft_library(capture PUBLIC Weft::spool)
