#pragma once

#include <memory>
#include <optional>

#include "backends/backend.h"
#include "backends/cpu/backend.h"

namespace gloam::backends::cpu {

/// Chooses an algorithm from the shapes and the machine's vectors and cache. Nothing is timed, so
/// a model gives the same bits every time that it is loaded. Null unless the weights are constant.
std::unique_ptr<Kernel> make_convolution(const graph::Convolution& op, const Signature& signature,
                                         std::optional<Algorithm> forced);

/// For any convolution.
std::unique_ptr<Kernel> make_direct(const graph::Convolution& op, const Signature& signature);

/// For one filter on each channel.
std::unique_ptr<Kernel> make_depthwise(const graph::Convolution& op, const Signature& signature);

/// For 3×3 at stride 1 in one group, with output tiles of `m`×`m`.
std::unique_ptr<Kernel> make_winograd(const graph::Convolution& op, const Signature& signature,
                                      int m);

}  // namespace gloam::backends::cpu
