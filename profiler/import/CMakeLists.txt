find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
weft_library(import PUBLIC Weft::analysis Weft::run PRIVATE SQLite::SQLite3 ZLIB::ZLIB PkgConfig::zstd Threads::Threads)
