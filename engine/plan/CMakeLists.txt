weft_library(plan PUBLIC weft_job weft_cost)
