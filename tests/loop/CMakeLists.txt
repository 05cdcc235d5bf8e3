gloam_test(loop SOURCES chart_test.cpp sample_pictures_test.cpp USES gloam_loop)
