weft_library(runtime PUBLIC weft_job PRIVATE weft_model weft_data weft_checkpoint)
target_precompile_headers(weft_runtime PRIVATE ../model/torch_api.h)
