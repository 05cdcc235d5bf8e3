# Through the shared library, as a user's program would be.
gloam_test(api SOURCES api_test.cpp USES gloam::gloam)
target_sources(api_test PRIVATE training_test.cpp)
