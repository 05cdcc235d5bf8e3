gloam_library(data
  SOURCES colour.cpp detection_set.cpp draws.cpp effects.cpp image_cache.cpp image_list.cpp
          labels.cpp problems.cpp warp.cpp
  USES gloam_media gloam_vision)

# Lets loops over pixels choose between values without branching. No result changes.
target_compile_options(gloam_data PRIVATE -fno-trapping-math)
