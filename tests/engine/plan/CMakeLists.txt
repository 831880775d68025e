add_library(weft_random_jobs STATIC random_jobs.cpp random_jobs.h)
target_link_libraries(weft_random_jobs PUBLIC weft_plan)
weft_tests(LIBRARIES weft_random_jobs TIMEOUT 1800)
