weft_library(spool PUBLIC Threads::Threads)
