gloam_library(losses
  SOURCES band.cpp cost.cpp cross_entropy.cpp head_loss.cpp iou_delta.cpp make_losses.cpp
          region.cpp tally.cpp target_loss.cpp truth.cpp yolo.cpp yolo_options.cpp
  USES gloam_vision)
