gloam_require(nlohmann-json3-dev PACKAGE nlohmann_json)

gloam_library(eval
  SOURCES accuracy.cpp coverage.cpp text_predictor.cpp
          annotations.cpp coco.cpp coco_file.cpp matching.cpp ranking.cpp scorer.cpp scores.cpp summary.cpp
          survey.cpp test_set.cpp anchor_cloud.cpp anchors.cpp identifiers.cpp mistakes.cpp
          report/charts.cpp report/gallery.cpp report/html.cpp report/matrix.cpp report/page.cpp
          views.cpp
  USES gloam_data gloam_ranks gloam_runtime)
target_link_libraries(gloam_eval PRIVATE nlohmann_json::nlohmann_json)
# The JSON parser takes as long to compile as all the rest.
set_source_files_properties(coco_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
