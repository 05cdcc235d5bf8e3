#pragma once

#include "backends/cpu/simd/pixels.h"
#include "graph/window.h"

namespace gloam::backends::cpu::simd {

/// One output row of a convolution that has a filter for each channel.
struct DepthwiseRow {
  Plane input;
  graph::Window window;
  int y = 0;
  int width = 0;
  int channels = 0;
  int lanes = 0;
  /// For each vector of channels: the bias, and then each tap's weights.
  const float* weights = nullptr;
  Destination to;
};

void depthwise_row(const DepthwiseRow& row);

}  // namespace gloam::backends::cpu::simd
