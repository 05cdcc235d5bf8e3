gloam_library(reference
  SOURCES backend.cpp evaluate.cpp
  USES gloam_graph)
