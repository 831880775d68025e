weft_tests(LIBRARIES weft_synthetic weft_scene weft_test_support DEPENDS ${installed_targets} TIMEOUT 900)
target_compile_definitions(embedding_test PRIVATE WEFT_CMAKE="${CMAKE_COMMAND}" WEFT_NM="${CMAKE_NM}"
                           WEFT_GENERATOR="${CMAKE_GENERATOR}"
                           WEFT_COMPILER="${CMAKE_CXX_COMPILER}" WEFT_HAS_GUI=$<BOOL:${WEFT_GUI}>
                           WEFT_HAS_ENGINE=$<BOOL:${WEFT_ENGINE}>)
