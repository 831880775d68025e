find_package(SQLite3 3.38 REQUIRED)
weft_library(run PRIVATE Weft::spool SQLite::SQLite3 nlohmann_json::nlohmann_json)
target_compile_definitions(weft_run PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
