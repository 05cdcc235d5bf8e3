add_subdirectory(losses)

gloam_library(train
  SOURCES training_graph.cpp variable_layout.cpp
  USES gloam_losses gloam_runtime)
