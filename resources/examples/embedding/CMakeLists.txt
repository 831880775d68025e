# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_WEFT_IS_INSTALLED && cmake --build build
# Each example is built if what it needs is there.
cmake_minimum_required(VERSION 3.25)
project(WeftExamples LANGUAGES C CXX)

find_package(Weft 0.1 REQUIRED COMPONENTS profiler OPTIONAL_COMPONENTS imgui qt)

if(TARGET Weft::weft-worker)
  add_executable(watch_job watch_job.cpp)
  target_link_libraries(watch_job PRIVATE Weft::profiler)
  target_compile_definitions(watch_job PRIVATE WEFT_WORKER="$<TARGET_FILE:Weft::weft-worker>")
endif()

if(Weft_qt_FOUND)
  add_executable(two_timelines two_timelines.cpp)
  target_link_libraries(two_timelines PRIVATE Weft::qt)
endif()

# Debian's libimgui holds the GLFW and OpenGL backends. Elsewhere, add their two source files.
find_package(glfw3 QUIET)
if(Weft_imgui_FOUND AND glfw3_FOUND)
  find_package(OpenGL REQUIRED)
  add_executable(imgui_timeline imgui_timeline.cpp)
  target_link_libraries(imgui_timeline PRIVATE Weft::imgui glfw OpenGL::GL)
endif()
