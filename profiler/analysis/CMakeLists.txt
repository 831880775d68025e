weft_library(analysis PUBLIC Weft::run Weft::capture PRIVATE Weft::job nlohmann_json::nlohmann_json)
