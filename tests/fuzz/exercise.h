#pragma once

#include "darknet/cfg.h"
#include "gloam/options.h"

namespace gloam::fuzz {

/// Plans the cfg for inference, and then for training. If it is small it also runs each plan on
/// `cpu`, decodes the heads and takes a step.
void exercise(const darknet::Cfg& cfg, Dialect dialect);

}  // namespace gloam::fuzz
