gloam_test(vision SOURCES boxes_test.cpp heads_test.cpp resize_test.cpp USES gloam_vision)
