gloam_test(losses
  SOURCES aligned_test.cpp detection_test.cpp embeddings_test.cpp gaussian_test.cpp iou_delta_test.cpp
          region_hazards_test.cpp region_test.cpp rig.cpp targets_test.cpp training_test.cpp
          yolo_test.cpp
  USES gloam_trainer)
