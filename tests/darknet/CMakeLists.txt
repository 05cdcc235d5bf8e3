gloam_test(darknet SOURCES cfg_test.cpp data_test.cpp lower_test.cpp training_weights_test.cpp
                           weights_test.cpp)
