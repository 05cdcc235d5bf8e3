gloam_library(graph
  SOURCES graph.cpp memory_plan.cpp ops.cpp passes.cpp window.cpp
  USES gloam_base)
