# Each *_fuzz.cpp is a libFuzzer target, which ./run in this folder builds and runs. Other builds only compile
# them, so that they keep up with the code.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS targets)
  get_filename_component(name "${source}" NAME_WE)
  if(WEFT_FUZZ)
    add_executable(${name} "${source}")
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT "${source}")
    target_compile_options(${name} PRIVATE -O0)
  endif()
  target_link_libraries(${name} PRIVATE weft_import weft_capture weft_spool nlohmann_json::nlohmann_json fmt::fmt)
endforeach()
