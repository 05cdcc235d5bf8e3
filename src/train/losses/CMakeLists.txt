gloam_library(losses
  SOURCES band.cpp contrastive.cpp cost.cpp cross_entropy.cpp detection.cpp head_loss.cpp
          iou_delta.cpp iseg.cpp make_losses.cpp region.cpp tally.cpp target_loss.cpp truth.cpp
          yolo.cpp yolo_options.cpp
  USES gloam_vision)
