gloam_library(debug
  SOURCES compare.cpp gradient_check.cpp objective.cpp pictures.cpp
          readings.cpp specimen.cpp trace.cpp
  USES gloam_train)
