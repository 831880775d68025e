weft_library(job)
