# Appends a line of "name<tab>folder<tab>libraries" to `lines` for each target in and below `folder`.
function(weft_list_targets folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  file(RELATIVE_PATH place "${PROJECT_SOURCE_DIR}" "${folder}")
  foreach(target IN LISTS targets)
    get_target_property(own ${target} LINK_LIBRARIES)
    get_target_property(passed_on ${target} INTERFACE_LINK_LIBRARIES)
    string(APPEND lines "${target}\t${place}\t${own};${passed_on}\n")
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    weft_list_targets("${child}")
  endforeach()
  set(lines "${lines}" PARENT_SCOPE)
endfunction()

set(lines "")
weft_list_targets("${PROJECT_SOURCE_DIR}")
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/targets.tsv" "${lines}")

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME folder_direction_test
         COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/folder_direction_test.py"
                 "${CMAKE_CURRENT_BINARY_DIR}/targets.tsv")
add_test(NAME type_names_test COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/type_names_test.py")
add_test(NAME setup_test COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/setup_test.sh")
