add_subdirectory(losses)

gloam_library(train
  SOURCES batching.cpp divergence.cpp mini_batch_pass.cpp optimizer.cpp refusals.cpp schedule.cpp
          trainer.cpp training_graph.cpp update_rule.cpp validation_pass.cpp variable_layout.cpp
  USES gloam_losses gloam_runtime)
