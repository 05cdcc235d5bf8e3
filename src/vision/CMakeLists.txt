gloam_library(vision
  SOURCES boxes.cpp decode.cpp nms.cpp resize.cpp
  USES gloam_darknet)
