find_package(SQLite3 REQUIRED)
weft_tests(LIBRARIES Weft::synthetic SQLite::SQLite3)
