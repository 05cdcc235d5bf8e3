gloam_library(runtime
  SOURCES band_schedule.cpp chain.cpp plan.cpp runner.cpp settings.cpp step_compiler.cpp
  USES gloam_cpu gloam_cuda gloam_reference)
