find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
weft_tests(LIBRARIES Weft::import Weft::synthetic weft_test_support SQLite::SQLite3 ZLIB::ZLIB PkgConfig::zstd DEPENDS weft)
