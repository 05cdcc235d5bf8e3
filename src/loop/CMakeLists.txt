gloam_library(loop
  SOURCES chart.cpp chart_axis.cpp chart_layout.cpp sample_pictures.cpp
  USES gloam_data)
