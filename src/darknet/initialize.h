#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "darknet/network.h"

namespace gloam::darknet {

/// Each array as its `start` says, in the order of the weights file. One seed gives the same bits
/// on every platform.
Buffer initial_parameters(const Network& network, std::uint64_t seed = 0);

}  // namespace gloam::darknet
