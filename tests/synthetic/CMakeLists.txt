weft_library(synthetic PUBLIC Weft::analysis)
