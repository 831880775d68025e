find_package(PNG REQUIRED)
weft_library(test_support PUBLIC Qt6::Core weft_job PRIVATE PNG::PNG)
target_compile_options(weft_test_support PRIVATE -O0)
target_compile_definitions(weft_test_support PRIVATE WEFT_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
