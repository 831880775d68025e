weft_library(capture PUBLIC Weft::spool PRIVATE ${CMAKE_DL_LIBS})
