#pragma once

#include "base/buffer.h"
#include "darknet/lower.h"
#include "darknet/weights.h"

namespace gloam::darknet {

/// A cfg and the parameters that belong to it.
struct Model {
  Cfg cfg;
  Conventions conventions;
  /// For one input of the cfg's size.
  Network network;
  Buffer parameters;

  /// The network for another input. Throws Error if that would need other parameters.
  Network network_for(const Shape& input, const Regime& regime = {}) const;
};

/// A model whose parameters are left empty, for a caller that needs only shapes.
Model load_structure(Cfg cfg, Dialect dialect, Warnings& warnings);

Model load_model(Cfg cfg, WeightsFile weights, Dialect dialect, Warnings& warnings);

}  // namespace gloam::darknet
