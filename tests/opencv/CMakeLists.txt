# A second opinion on the models that gloam trains, for cli/test_shapes.py.
if(GLOAM_IMAGES)
  find_library(OPENCV_DNN_LIBRARY opencv_dnn REQUIRED)
  add_executable(opencv_detect detect.cpp)
  target_link_libraries(opencv_detect PRIVATE gloam_opencv ${OPENCV_DNN_LIBRARY})
endif()
