gloam_test(base SOURCES text_test.cpp thread_pool_test.cpp)
