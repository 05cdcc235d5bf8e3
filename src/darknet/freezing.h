#pragma once

#include <cstdint>
#include <vector>

#include "darknet/cfg.h"
#include "gloam/options.h"

namespace gloam::darknet {

/// What `stopbackward` and its kin take away from one layer in training.
struct Freezing {
  /// No gradient enters the layer, nor leaves it if it has a loss.
  bool is_detached = false;
  /// The optimiser leaves it alone, so its weights do not even decay.
  bool keeps_weights = false;
  /// Its batch norms use the rolling statistics, and do not change them.
  bool keeps_statistics = false;

  friend bool operator==(const Freezing&, const Freezing&) = default;
};

/// One for each layer, at this iteration of training.
std::vector<Freezing> freezing_at(const Cfg& cfg, Dialect fork, std::int64_t iteration);

}  // namespace gloam::darknet
