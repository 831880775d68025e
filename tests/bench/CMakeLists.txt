# Each *_bench.cpp is a program in build/tests/bin, linked with whichever of these libraries this build has.
set(libraries fmt::fmt)
foreach(name synthetic random_jobs test_support session job plan data scene report)
  if(TARGET weft_${name})
    list(APPEND libraries weft_${name})
  endif()
endforeach()
find_package(SQLite3 REQUIRED)

file(GLOB benchmarks CONFIGURE_DEPENDS *_bench.cpp)
foreach(source IN LISTS benchmarks)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  target_compile_definitions(${name} PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             WEFT_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
  target_link_libraries(${name} PRIVATE ${libraries} SQLite::SQLite3 nlohmann_json::nlohmann_json)
endforeach()
add_dependencies(capture_cost_bench weft_inject)
