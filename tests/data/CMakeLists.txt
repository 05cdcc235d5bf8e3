gloam_test(data_classes_and_text SOURCES classifier_test.cpp text_test.cpp USES gloam_data)
