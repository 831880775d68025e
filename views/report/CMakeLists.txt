weft_library(report PUBLIC weft_scene)
