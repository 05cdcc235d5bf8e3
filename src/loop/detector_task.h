#pragma once

#include "eval/scores.h"
#include "eval/test_set.h"
#include "loop/task.h"

namespace gloam::loop {

struct DetectorOptions {
  bool measures_map = false;
  int map_epochs = 4;  ///< Between measurements.
  eval::ScoreOptions scores;
};

/// Of the metric, the images and their labels.
std::uint64_t scoring_fingerprint(const eval::TestSet& set, const eval::ScoreOptions& options);

/// Trains on the .data file's `train` images, and validates on its `valid` ones.
TaskMaker detector_task(const DetectorOptions& options);

}  // namespace gloam::loop
