#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/backends/backend.h"

namespace gloam::backends::cpu {

/// The number after `winograd` is the side of its tiles.
enum class Algorithm {
  direct,
  depthwise,
  winograd2,
  winograd3,
  winograd4,
  winograd5,
  winograd6,
  unpacked,
  xnor
};

/// In the same order.
constexpr std::string_view algorithm_names[] = {"direct",    "depthwise", "winograd2",
                                                "winograd3", "winograd4", "winograd5",
                                                "winograd6", "unpacked",  "xnor"};

/// How a convolution with constant weights can run on this machine.
struct AlgorithmChoice {
  std::vector<Algorithm> applicable;
  Algorithm chosen;
};

AlgorithmChoice algorithms_for(const graph::Convolution& op, const Shape& input,
                               const Shape& weights);

/// SIMD kernels on threads. Each convolution and each of its gradients gets the algorithm that a
/// cost model expects to be fastest, or the `forced` one wherever that applies. A test
/// may also set `band_floats` so low that small tensors are cut into bands.
std::unique_ptr<Backend> make_backend(std::optional<Algorithm> forced = std::nullopt,
                                      std::optional<std::int64_t> band_floats = std::nullopt);

/// The GFLOP/s that so many threads reach with multiply-adds that touch no memory. It is for
/// profiles only: no plan depends on it.
double measure_peak_gflops(int threads);

}  // namespace gloam::backends::cpu
