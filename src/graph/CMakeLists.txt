gloam_library(graph
  SOURCES bands.cpp chains.cpp gradient.cpp gradient_rules.cpp graph.cpp memory_plan.cpp
          occupancy.cpp ops.cpp passes.cpp rewriter.cpp window.cpp
  USES gloam_base)
