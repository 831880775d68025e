weft_tests(LIBRARIES Weft::synthetic nlohmann_json::nlohmann_json)
