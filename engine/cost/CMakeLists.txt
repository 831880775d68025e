weft_library(cost PUBLIC weft_job)
