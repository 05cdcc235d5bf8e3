#pragma once

#include "darknet/cfg.h"
#include "darknet/dialect.h"
#include "darknet/network.h"

namespace gloam::darknet {

/// What decides the meaning of a cfg and the layout of its weights, besides the cfg itself.
struct Conventions {
  DialectChoice fork;
  /// [batchnorm] stores no shift, as in pjreddie's fork.
  bool batchnorm_lacks_shift = false;
  /// [connected] stores [inputs][outputs], as in the oldest files.
  bool connected_is_transposed = false;
};

/// The input that [net] describes. Its `batch` is for training and plays no part.
Shape input_shape(const Cfg& cfg);

/// Builds the graph for inference. It allocates no tensor, and throws Error for a cfg that is
/// wrong.
Network lower(const Cfg& cfg, const Shape& input, const Conventions& conventions,
              Warnings& warnings);

}  // namespace gloam::darknet
