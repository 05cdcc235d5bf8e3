gloam_library(vision
  SOURCES box_coder.cpp boxes.cpp cell_vector.cpp decode.cpp nms.cpp resize.cpp
  USES gloam_darknet)
