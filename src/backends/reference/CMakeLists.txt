gloam_library(reference
  SOURCES backend.cpp evaluate.cpp interpreter.cpp
  USES gloam_backends)
