pkg_check_modules(IMGUI REQUIRED IMPORTED_TARGET GLOBAL imgui)
weft_library(imgui PUBLIC weft_scene PkgConfig::IMGUI)
