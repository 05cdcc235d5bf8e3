gloam_test(data_classes_and_text SOURCES classifier_test.cpp text_test.cpp USES gloam_data)
gloam_test(data SOURCES draws_test.cpp labels_test.cpp multi_scale_test.cpp pixels_test.cpp
           USES gloam_data)

if(GLOAM_IMAGES)
  target_sources(data_test PRIVATE detection_set_test.cpp detector_source_test.cpp)
endif()
