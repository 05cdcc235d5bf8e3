gloam_test(eval SOURCES anchors_test.cpp annotations_test.cpp scores_test.cpp USES gloam_eval)
