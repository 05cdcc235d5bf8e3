gloam_library(vision
  SOURCES box_coder.cpp boxes.cpp cell_vector.cpp decode.cpp image_runner.cpp nms.cpp propose.cpp
          resize.cpp
  USES gloam_darknet gloam_runtime)
