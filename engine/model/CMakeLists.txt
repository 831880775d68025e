weft_library(model PUBLIC weft_plan weft_torch)
target_precompile_headers(weft_model PRIVATE torch_api.h)
