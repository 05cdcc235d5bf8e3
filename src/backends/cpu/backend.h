#pragma once

#include <memory>
#include <optional>

#include "backends/backend.h"

namespace gloam::backends::cpu {

enum class Algorithm { direct, depthwise, winograd2, winograd4, unpacked };

/// SIMD kernels on threads. Each convolution and each of its gradients gets the algorithm that a
/// cost model expects to be fastest, or the `forced` one wherever that applies.
std::unique_ptr<Backend> make_backend(std::optional<Algorithm> forced = std::nullopt);

}  // namespace gloam::backends::cpu
