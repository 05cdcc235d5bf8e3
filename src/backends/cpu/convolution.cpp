#include "backends/cpu/convolution.h"

#include <algorithm>

#include "backends/cpu/simd/target.h"

namespace gloam::backends::cpu {
namespace {

using graph::Convolution;

bool applies(Algorithm algorithm, const Convolution& op, const Signature& signature) {
  const auto is_plain_3 = [](const graph::WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  switch (algorithm) {
    case Algorithm::direct: return true;
    case Algorithm::depthwise:
      return op.groups == signature.inputs[Convolution::x].shape.c &&
             op.groups == signature.output.shape.c;
    default: return op.groups == 1 && is_plain_3(op.window.y) && is_plain_3(op.window.x);
  }
}

/// The time for tiles of m×m outputs, in vector multiply-adds; m = 1 is the direct algorithm.
/// Larger tiles need fewer products but more weights, and those arrive from memory meanwhile.
double estimated_cost(int m, const Signature& signature) {
  // docs/performance.md has the measurements.
  constexpr double cost_of_fetching_a_weight = 1.55;
  constexpr double cost_of_transforming_a_vector = 10;

  const Shape& out = signature.output.shape;
  const int channels = signature.inputs[Convolution::x].shape.c;
  const int lanes = simd::current_target().lanes;
  const double positions = (m + 2) * (m + 2);
  const double tiles = 1.0 * out.n * divide_up(out.h, m) * divide_up(out.w, m);
  const double weight_vectors = positions * channels * divide_up(out.c, lanes);

  const double products = tiles * weight_vectors;
  const double fetching = weight_vectors * lanes * cost_of_fetching_a_weight;
  const double transformed =
      tiles * positions * (divide_up(channels, lanes) + divide_up(out.c, lanes));
  return std::max(products, fetching) + (m > 1 ? transformed * cost_of_transforming_a_vector : 0);
}

Algorithm choose(const Convolution& op, const Signature& signature) {
  if (applies(Algorithm::depthwise, op, signature)) return Algorithm::depthwise;
  if (!applies(Algorithm::winograd2, op, signature)) return Algorithm::direct;
  const int m =
      std::ranges::min({1, 2, 4}, {}, [&](int tile) { return estimated_cost(tile, signature); });
  return m == 1 ? Algorithm::direct : m == 2 ? Algorithm::winograd2 : Algorithm::winograd4;
}

}  // namespace

std::unique_ptr<Kernel> make_convolution(const Convolution& op, const Signature& signature,
                                         std::optional<Algorithm> forced) {
  if (!signature.inputs[Convolution::weights].data || !signature.inputs[Convolution::bias].data) {
    return nullptr;
  }
  switch (forced && applies(*forced, op, signature) ? *forced : choose(op, signature)) {
    case Algorithm::depthwise: return make_depthwise(op, signature);
    case Algorithm::winograd2: return make_winograd(op, signature, 2);
    case Algorithm::winograd4: return make_winograd(op, signature, 4);
    default: return make_direct(op, signature);
  }
}

}  // namespace gloam::backends::cpu
