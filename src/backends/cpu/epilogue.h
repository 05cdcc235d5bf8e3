#pragma once

#include "backends/backend.h"
#include "backends/cpu/simd/pixels.h"
#include "backends/cpu/simd/pixelwise.h"

namespace gloam::backends::cpu {

/// What follows a convolution's sums: its activation, residual and final activation.
///
/// Linear, relu and leaky are applied in registers. The others need more registers than a tile
/// leaves, so the tile is stored as it is and finished straight after, while it is in the cache.
class Epilogue {
 public:
  explicit Epilogue(const graph::Convolution& op);

  /// For the outputs from this pixel, counted through the whole batch, and this channel on.
  simd::Destination destination(const Launch& launch, int pixel, int channel) const;

  /// Does whatever the inner loop left undone at that destination.
  void finish(const Launch& launch, int pixel, int channel, simd::Extent extent) const;

 private:
  graph::Activation activation_;
  graph::Activation final_activation_;
  bool in_registers_ = false;
  float slope_ = 1;
  float final_slope_ = 1;
};

}  // namespace gloam::backends::cpu
