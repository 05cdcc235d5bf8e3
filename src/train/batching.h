#pragma once

#include "darknet/section.h"
#include "data/batching.h"

namespace gloam::train {

using data::Batching;

/// As [net] says.
Batching read_batching(const darknet::Section& net, Warnings& warnings);

}  // namespace gloam::train
