gloam_library(data
  SOURCES class_matcher.cpp classification_set.cpp classifier_augmentation.cpp classifier_source.cpp
          colour.cpp crop.cpp detection_set.cpp detector_augmentation.cpp detector_source.cpp
          draws.cpp effects.cpp fitted_source.cpp image_cache.cpp image_identity.cpp image_list.cpp labels.cpp
          marks.cpp multi_scale.cpp problems.cpp text.cpp text_source.cpp tile.cpp warp.cpp
  USES gloam_media gloam_vision)

# Loops over pixels may choose between values without a branch, and round alike on every CPU.
target_compile_options(gloam_data PRIVATE -fno-trapping-math -ffp-contract=off)
