#pragma once

#include "base/tensor_view.h"
#include "darknet/head.h"
#include "vision/boxes.h"

namespace gloam::vision {

struct Thresholds {
  /// A score must be above this.
  float score = 0;
  /// For a tree, the probability below which the descent stops.
  float hierarchy = 0.5F;
};

/// Appends the boxes that one sample of a head's raw input holds, relative to the network's input.
/// The input is channels last.
/// Nothing else of a box is worked out unless its objectness passes the threshold.
void decode(const darknet::Head& head, const ConstView& raw, int sample, Thresholds thresholds,
            Candidates& candidates);

}  // namespace gloam::vision
