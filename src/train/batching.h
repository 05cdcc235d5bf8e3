#pragma once

#include <cstdint>

#include "darknet/section.h"

namespace gloam::train {

/// How the samples of one iteration are cut into mini-batches.
struct Batching {
  int sequences = 1;  ///< In each mini-batch. Without time steps, a sequence is an image.
  int time_steps = 1;
  int subdivisions = 1;

  /// Samples in a mini-batch, which come step by step: sample t · sequences + s is step t of s.
  std::int64_t mini_batch() const { return std::int64_t{sequences} * time_steps; }
  /// Samples in an iteration.
  std::int64_t batch() const { return mini_batch() * subdivisions; }
};

/// As [net] says.
Batching read_batching(const darknet::Section& net, Warnings& warnings);

}  // namespace gloam::train
