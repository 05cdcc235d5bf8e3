gloam_require(zlib1g-dev PACKAGE ZLIB)

gloam_library(loop
  SOURCES chart.cpp chart_axis.cpp chart_layout.cpp sample_pictures.cpp
          archive.cpp chart_keeper.cpp checkpoint.cpp checkpoint_names.cpp diagnosis.cpp engine.cpp
          loop.cpp prefetcher.cpp start.cpp state_file.cpp
          classifier_task.cpp detector_task.cpp text_task.cpp
          earlier_run.cpp history.cpp run_folders.cpp
          facts.cpp share.cpp team.cpp
  USES gloam_check gloam_data gloam_eval gloam_train ZLIB::ZLIB)
