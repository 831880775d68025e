weft_tests(LIBRARIES Weft::data PkgConfig::WEFT_CODECS)
