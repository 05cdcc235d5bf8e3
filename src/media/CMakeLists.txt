gloam_library(media
  SOURCES file_format.cpp images.cpp label_text.cpp layout.cpp palette.cpp read_ahead.cpp shrink.cpp
  USES gloam_base ICU::uc)

if(GLOAM_IMAGES)
  add_subdirectory(module)
  add_dependencies(gloam_media gloam_images)
endif()
