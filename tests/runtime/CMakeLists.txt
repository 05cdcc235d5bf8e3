gloam_test(runtime SOURCES plan_test.cpp USES gloam_runtime)
