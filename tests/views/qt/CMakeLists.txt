weft_tests(FILES run_window_test.cpp LIBRARIES weft_qt weft_imgui weft_synthetic weft_test_support DEPENDS weft-gui)
weft_tests(FILES timeline_view_test.cpp LIBRARIES weft_qt weft_imgui weft_synthetic weft_test_support DEPENDS weft)
if(WEFT_ENGINE)
  weft_tests(FILES job_window_test.cpp LIBRARIES weft_qt weft_test_support DEPENDS weft weft-worker)
  # Not a test: it takes the pictures of docs/tuning.md.
  weft_tests(FILES tuning_walk.cpp LIBRARIES weft_qt weft_test_support DEPENDS weft weft-worker)
  set_tests_properties(tuning_walk PROPERTIES DISABLED ON)
endif()
find_package(SQLite3 REQUIRED)
weft_tests(FILES run_views_test.cpp window_habits_test.cpp
           LIBRARIES weft_qt weft_imgui weft_synthetic weft_test_support SQLite::SQLite3 DEPENDS weft weft-gui)
weft_tests(FILES chart_views_test.cpp LIBRARIES weft_qt weft_synthetic weft_test_support DEPENDS weft)
weft_tests(FILES editor_window_test.cpp LIBRARIES weft_qt weft_synthetic weft_test_support DEPENDS weft)
weft_tests(FILES export_dialog_test.cpp LIBRARIES weft_qt weft_synthetic weft_test_support)
