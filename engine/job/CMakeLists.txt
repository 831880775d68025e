find_package(tomlplusplus REQUIRED)
weft_library(job PRIVATE tomlplusplus::tomlplusplus)
