weft_library(analysis PUBLIC Weft::run PRIVATE Weft::capture Weft::job nlohmann_json::nlohmann_json)
