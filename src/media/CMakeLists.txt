gloam_library(media
  SOURCES file_format.cpp http.cpp image_extension.cpp images.cpp label_text.cpp layout.cpp
          palette.cpp read_ahead.cpp shrink.cpp video.cpp video_address.cpp video_analysis.cpp
          video_feed.cpp
  USES gloam_base ICU::uc)

if(GLOAM_IMAGES)
  add_subdirectory(module)
  add_dependencies(gloam_media gloam_images)
endif()
# Not a dependency of gloam_media: only the program uses them.
if(GLOAM_IMAGES AND GLOAM_VIDEO)
  add_subdirectory(video_module)
endif()
