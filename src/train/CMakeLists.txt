add_subdirectory(losses)

gloam_library(train
  SOURCES batching.cpp divergence.cpp mini_batch_pass.cpp optimizer.cpp refusals.cpp schedule.cpp
          trainer.cpp training_graph.cpp update_rule.cpp validation_pass.cpp variable_layout.cpp
          gradient_buckets.cpp replica.cpp rolling_rate.cpp rolling_share.cpp
  USES gloam_losses gloam_ranks gloam_runtime)
