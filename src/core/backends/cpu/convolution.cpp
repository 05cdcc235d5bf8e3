#include "core/backends/cpu/convolution.h"

#include <algorithm>
#include <array>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/simd/target.h"
#include "core/backends/cpu/work.h"
#include "core/graph/chains.h"

namespace gloam::backends::cpu {
namespace {

using graph::Convolution;

bool applies(Algorithm algorithm, const ConvolutionProblem& problem) {
  const Convolution& op = problem.op;
  switch (algorithm) {
    case Algorithm::direct: return true;
    case Algorithm::depthwise:
      return op.groups == problem.input.shape.c && op.groups == problem.output.shape.c;
    case Algorithm::unpacked: return can_run_unpacked(problem);
    case Algorithm::xnor: return op.is_binary && op.groups == 1 && problem.filters.are_constant();
    default: return suits_winograd(op.window, op.groups) && is_evenly_spaced(problem.output);
  }
}

int tile_side(Algorithm winograd) {
  return static_cast<int>(winograd) - static_cast<int>(Algorithm::winograd2) + 2;
}

/// In vector multiply-adds. All these algorithms read as many weights, so those are left out.
double estimated_cost(Algorithm algorithm, const ConvolutionProblem& problem) {
  if (algorithm != Algorithm::direct) return winograd_cost(problem, tile_side(algorithm));
  const Shape& out = problem.output.shape;
  return 1.0 * out.pixels() * problem.filters.weights.shape.sample_size() *
         divide_up(out.c, simd::current_target().lanes);
}

/// Packing pays only if many pixels then use each weight. It saves dot products the sum across a
/// vector that ends each of them, and saves the other order a wide stride between rows.
bool packing_pays(const ConvolutionProblem& problem) {
  const Shape& out = problem.output.shape;
  const ConstView& weights = problem.filters.weights;
  if (weights.data) return true;  // It is done only once.
  if (weights.c_stride == 1) return out.pixels() > std::max(weights.shape.sample_size() / 4, 4);
  return out.h * out.w > 1 && out.pixels() > 96;
}

Algorithm choose(const ConvolutionProblem& problem) {
  if (applies(Algorithm::xnor, problem)) return Algorithm::xnor;
  if (applies(Algorithm::depthwise, problem)) return Algorithm::depthwise;
  if (applies(Algorithm::unpacked, problem) && !packing_pays(problem)) return Algorithm::unpacked;
  if (!applies(Algorithm::winograd2, problem) ||
      problem.input.shape.c < graph::least_tiled_channels) {
    return Algorithm::direct;
  }
  using enum Algorithm;
  return std::ranges::min({direct, winograd2, winograd3, winograd4, winograd5, winograd6}, {},
                          [&](Algorithm algorithm) { return estimated_cost(algorithm, problem); });
}

using graph::Activation;

template <class T>
simd::Pixels<T> from(const TensorView<T>& tensor, const Cell& first) {
  return {&tensor(first.n, first.channel, first.y, first.x), tensor.w_stride};
}

simd::Pixels<const float> residual_from(const Launch& launch, const Cell& first) {
  if (launch.inputs.size() <= graph::Convolution::residual) return {};
  return from(launch.inputs[graph::Convolution::residual], first);
}

}  // namespace

bool suits_winograd(const graph::Window& window, int groups) {
  const auto is_plain_3 = [](const graph::WindowAxis& axis) {
    return axis.size == 3 && axis.stride <= 2 && axis.dilation == 1;
  };
  return groups == 1 && is_plain_3(window.y) && is_plain_3(window.x);
}

bool is_pointwise(const graph::Window& window, const Shape& in, const Shape& out) {
  return window.area() == 1 && window.y.pad_before == 0 && window.x.pad_before == 0 &&
         window.y.stride == 1 && window.x.stride == 1 && in.h == out.h && in.w == out.w;
}

bool takes_whole_samples(const graph::Window& window, const Layout& in, const Shape& out) {
  const auto spans = [](const graph::WindowAxis& axis, int extent) {
    return axis.size == extent && axis.reach() == extent && axis.pad_before == 0;
  };
  return out.h * out.w == 1 && spans(window.y, in.shape.h) && spans(window.x, in.shape.w) &&
         in.w_stride == in.shape.c;
}

std::unique_ptr<Kernel> make_convolution(const ConvolutionProblem& problem,
                                         std::optional<Algorithm> forced) {
  if (problem.op.is_binary && !problem.filters.are_constant()) return make_rounded(problem, forced);
  const Algorithm algorithm = forced && applies(*forced, problem) ? *forced : choose(problem);
  switch (algorithm) {
    case Algorithm::depthwise: return make_depthwise(problem);
    case Algorithm::direct: return make_direct(problem);
    case Algorithm::unpacked: return make_unpacked(problem);
    case Algorithm::xnor: return make_xnor(problem);
    default: return make_winograd(problem, tile_side(algorithm));
  }
}

AlgorithmChoice algorithms_for(const Convolution& op, const Shape& input, const Shape& weights) {
  // The choice looks at whether the filters have values, and never at those.
  static constexpr float unread = 0;
  const Shape output = op.output_shape(std::array{input, weights, Shape{.c = weights.n}});
  Filters filters{.weights = {Layout::planar(weights), &unread}, .bias = &unread};
  filters.weights.shape.n /= op.groups;
  const ConvolutionProblem problem{op, Layout::channels_last(input, input.c), filters,
                                   Layout::channels_last(output, output.c)};
  AlgorithmChoice choice{.chosen = choose(problem)};
  for (int index = 0; index < std::ssize(algorithm_names); ++index) {
    const auto algorithm = static_cast<Algorithm>(index);
    if (applies(algorithm, problem)) choice.applicable.push_back(algorithm);
  }
  return choice;
}

std::unique_ptr<Kernel> make_kernel(const Convolution& op, const Signature& signature,
                                    std::optional<Algorithm> forced) {
  Filters filters{.weights = signature.inputs[Convolution::weights],
                  .bias = signature.inputs[Convolution::bias].data};
  filters.weights.shape.n /= op.groups;
  filters.group_stride = filters.weights.shape.n * filters.weights.n_stride;
  return make_convolution(
      {op, signature.inputs[Convolution::x], filters, signature.output, signature.threads}, forced);
}

std::optional<float> leaky_slope(Activation activation) {
  switch (activation) {
    case Activation::linear: return 1.0F;
    case Activation::relu: return 0.0F;
    case Activation::leaky: return 0.1F;
    case Activation::relie: return 0.01F;
    default: return std::nullopt;
  }
}

Epilogue::Epilogue(const graph::Convolution& op)
    : activation_(op.activation), final_activation_(op.final_activation) {
  const std::optional<float> slope = leaky_slope(activation_);
  const std::optional<float> final_slope = leaky_slope(final_activation_);
  if (!slope || !final_slope) return;
  in_registers_ = true;
  slope_ = *slope;
  final_slope_ = *final_slope;
}

simd::Destination Epilogue::destination(const Launch& launch, const Cell& first) const {
  const simd::Pixels<float> output = from(launch.output, first);
  if (!in_registers_) return {output};
  return {output, residual_from(launch, first), slope_, final_slope_};
}

void Epilogue::finish(const Launch& launch, const Cell& first, simd::Extent extent) const {
  if (!in_registers_) apply(launch, first, extent);
}

void Epilogue::apply(const Launch& launch, const Cell& first, simd::Extent extent) const {
  const simd::Pixels<float> output = from(launch.output, first);
  if (const auto residual = residual_from(launch, first); residual.data) {
    simd::activate_and_add(activation_, output, residual, output, extent);
  } else if (activation_ != Activation::linear) {
    simd::activate(activation_, output, output, extent);
  }
  if (final_activation_ != Activation::linear) {
    simd::activate(final_activation_, output, output, extent);
  }
}

}  // namespace gloam::backends::cpu
