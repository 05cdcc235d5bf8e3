foreach(part core imgproc videoio highgui)
  string(TOUPPER ${part} upper)
  gloam_require(libopencv-${part}-dev OPTION GLOAM_VIDEO LIBRARY OPENCV_${upper}_LIBRARY opencv_${part})
endforeach()
gloam_require("libavformat-dev libavcodec-dev libswscale-dev libswresample-dev" OPTION GLOAM_VIDEO
              PKG_CONFIG FFMPEG libavformat>=59.27 libavcodec libavutil libswscale libswresample)
gloam_require(libyuv-dev OPTION GLOAM_VIDEO LIBRARY YUV_LIBRARY yuv)
gloam_require(libx11-dev OPTION GLOAM_VIDEO PKG_CONFIG XLIB x11)
gloam_require(libcpp-httplib-dev OPTION GLOAM_VIDEO PKG_CONFIG HTTPLIB cpp-httplib)

add_library(gloam_video MODULE bgr_converter.cpp ffmpeg_factory.cpp ffmpeg_input.cpp
                               ffmpeg_output.cpp ffmpeg_reader.cpp ffmpeg_writer.cpp
                               sound_writer.cpp spool.cpp ../module/raster.cpp)
target_link_libraries(gloam_video PRIVATE PkgConfig::FFMPEG ${YUV_LIBRARY})

add_library(gloam_capture MODULE capture.cpp)
target_link_libraries(gloam_capture PRIVATE ${OPENCV_VIDEOIO_LIBRARY} ${OPENCV_IMGPROC_LIBRARY})

add_library(gloam_window MODULE window.cpp)
target_link_libraries(gloam_window PRIVATE ${OPENCV_HIGHGUI_LIBRARY} PkgConfig::XLIB)

foreach(module gloam_capture gloam_window)
  target_include_directories(${module} SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
  target_link_libraries(${module} PRIVATE ${OPENCV_CORE_LIBRARY})
endforeach()

add_library(gloam_http MODULE http_admission.cpp http_module.cpp http_poster.cpp http_server.cpp)
target_link_libraries(gloam_http PRIVATE PkgConfig::HTTPLIB Threads::Threads)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/../module/exports.map)
foreach(name video capture window http)
  target_link_libraries(gloam_${name} PRIVATE gloam_base)
  target_link_options(gloam_${name} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(gloam_${name} PROPERTIES OUTPUT_NAME gloam-${name} LINK_DEPENDS ${exports})
  install(TARGETS gloam_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endforeach()
