weft_library(scene PUBLIC weft_analysis)
