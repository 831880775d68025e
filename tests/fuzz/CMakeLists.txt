# Each *_fuzz.cpp is a libFuzzer target, which ./run in this folder builds with Clang and runs.
if(NOT WEFT_FUZZ)
  return()
endif()

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cpp)
include(WeftCupti)
if(NOT WEFT_HAS_CUPTI)
  list(FILTER targets EXCLUDE REGEX "/cupti_decoder_fuzz.cpp$")
endif()

# The importers' parsers alone build in a fraction of the time that the analyses take.
set(import "${PROJECT_SOURCE_DIR}/profiler/import")
file(GLOB parsers CONFIGURE_DEPENDS "${import}/bytes/*.cpp" "${import}/json/*.cpp" "${import}/formats/*.cpp")
add_library(trace_parsers STATIC ${parsers})
target_link_libraries(trace_parsers PUBLIC Weft::run PRIVATE fmt::fmt sqlite3 z zstd Threads::Threads)

foreach(source IN LISTS targets)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  if(name MATCHES "^(decoders|json_text|pickle|trace_formats)_fuzz$")
    target_link_libraries(${name} PRIVATE trace_parsers nlohmann_json::nlohmann_json)
  elseif(name MATCHES "^(checkpoint|job_file|manifest|picture)_fuzz$")
    target_link_libraries(${name} PRIVATE weft_data fmt::fmt)
  else()
    target_link_libraries(${name} PRIVATE weft_import weft_collect weft_capture fmt::fmt)
  endif()
endforeach()

# Likewise without the planner, which the whole library would bring.
set(checkpoint "${PROJECT_SOURCE_DIR}/engine/checkpoint")
target_sources(checkpoint_fuzz PRIVATE "${checkpoint}/tensor_files.cpp" "${checkpoint}/durable_file.cpp")

if(WEFT_HAS_CUPTI)
  target_sources(cupti_decoder_fuzz PRIVATE "${PROJECT_SOURCE_DIR}/profiler/inject/cupti_decoder.cpp")
  target_include_directories(cupti_decoder_fuzz SYSTEM PRIVATE ${WEFT_CUPTI_INCLUDES})
  # CUPTI's enumerations stop at 31 bits, and the input's do not.
  target_compile_options(cupti_decoder_fuzz PRIVATE -fno-sanitize=enum)
  target_compile_definitions(cupti_decoder_fuzz PRIVATE WEFT_WITH_CUPTI)
endif()
