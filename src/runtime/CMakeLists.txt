gloam_library(runtime
  SOURCES plan.cpp runner.cpp settings.cpp
  USES gloam_cpu gloam_cuda gloam_reference)
