gloam_library(data
  SOURCES colour.cpp detection_set.cpp draws.cpp effects.cpp image_cache.cpp image_list.cpp
          labels.cpp problems.cpp warp.cpp
          class_matcher.cpp classification_set.cpp classifier_augmentation.cpp classifier_source.cpp
          text.cpp text_source.cpp
  USES gloam_media gloam_vision)

# Lets loops over pixels choose between values without branching. No result changes.
target_compile_options(gloam_data PRIVATE -fno-trapping-math)
