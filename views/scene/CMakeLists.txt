weft_library(scene PUBLIC weft_analysis PRIVATE weft_job weft_plan)
