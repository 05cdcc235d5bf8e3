gloam_library(eval
  SOURCES text_predictor.cpp
  USES gloam_data gloam_runtime)
