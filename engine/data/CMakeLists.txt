find_package(simdjson REQUIRED)
pkg_check_modules(WEFT_CODECS REQUIRED IMPORTED_TARGET GLOBAL
                  libpng libjpeg libwebp sndfile soxr kissfft-float libxxhash)
weft_library(data PUBLIC Weft::job
             PRIVATE PkgConfig::WEFT_CODECS simdjson::simdjson nlohmann_json::nlohmann_json Threads::Threads)
# At -O2, GCC 12 leaves loops of unknown length scalar.
set_source_files_properties(picture.cpp resize.cpp audio.cpp log_mel.cpp PROPERTIES COMPILE_OPTIONS -O3)
