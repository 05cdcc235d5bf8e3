#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "core/backends/backend.h"
#include "core/backends/cpu/backend.h"
#include "core/backends/cpu/simd/pixels.h"
#include "core/backends/cpu/simd/pixelwise.h"

namespace gloam::backends::cpu {

/// A convolution's weights and bias. While planning, only those that are constant have data.
struct Filters {
  /// Those of the first group. Any strides will do, so flipping or transposing them is free.
  ConstView weights;
  std::ptrdiff_t group_stride = 0;
  const float* bias = nullptr;

  bool are_constant() const { return weights.data && bias; }
  ConstView of_group(int group) const { return {weights, weights.data + group * group_stride}; }
};

/// A Convolution, or one phase of a TransposedConvolution. A phase may have negative padding, and
/// its output is a lattice in a larger tensor. Either runs with the inputs of a Convolution.
struct ConvolutionProblem {
  graph::Convolution op;
  Layout input;
  Filters filters;
  Layout output;
  int threads = 1;
};

/// Chooses an algorithm from the shapes and the machine's vectors and cache. Nothing is timed, so
/// a model gives the same bits every time that it is loaded.
std::unique_ptr<Kernel> make_convolution(const ConvolutionProblem& problem,
                                         std::optional<Algorithm> forced);

/// Whether this is 3×3 at stride 1 or 2 in one group.
bool suits_winograd(const graph::Window& window, int groups);

/// Whether each output pixel's patch is the input pixel at the same place.
bool is_pointwise(const graph::Window& window, const Shape& in, const Shape& out);

/// Whether each sample is a single patch with no gaps in it, as in a [connected] layer.
bool takes_whole_samples(const graph::Window& window, const Layout& in, const Shape& out);

/// For any convolution.
std::unique_ptr<Kernel> make_direct(const ConvolutionProblem& problem);

/// For one filter on each channel.
std::unique_ptr<Kernel> make_depthwise(const ConvolutionProblem& problem);

/// The time that `make_winograd`'s kernel would take, in vector multiply-adds.
double winograd_cost(const ConvolutionProblem& problem, int m);

/// With output tiles of at most `m`×`m`.
std::unique_ptr<Kernel> make_winograd(const ConvolutionProblem& problem, int m);

/// For one group of constant filters, where the op `is_binary`.
std::unique_ptr<Kernel> make_xnor(const ConvolutionProblem& problem);

/// For filters that are not constant, where the op `is_binary`.
std::unique_ptr<Kernel> make_rounded(const ConvolutionProblem& problem,
                                     std::optional<Algorithm> forced);

/// For a plain product of matrices.
bool can_run_unpacked(const ConvolutionProblem& problem);
std::unique_ptr<Kernel> make_unpacked(const ConvolutionProblem& problem);

/// The s for which the activation is max(x, s · x), if there is one.
std::optional<float> leaky_slope(graph::Activation activation);

/// A channel of a pixel. In an evenly spaced tensor, `y` and `x` may run on past their ends.
struct Cell {
  int n;
  int y;
  int x;
  int channel;
};

/// What follows a convolution's sums: its activation, residual and final activation.
///
/// Linear, relu and leaky are applied in registers. The others need more registers than a tile
/// leaves, so the tile is stored as it is and finished straight after, while it is in the cache.
class Epilogue {
 public:
  explicit Epilogue(const graph::Convolution& op);

  /// For the outputs from this cell on.
  simd::Destination destination(const Launch& launch, const Cell& first) const;

  /// Does whatever the inner loop left undone at that destination.
  void finish(const Launch& launch, const Cell& first, simd::Extent extent) const;

  /// Does all of it, to sums that were stored as they are.
  void apply(const Launch& launch, const Cell& first, simd::Extent extent) const;

 private:
  graph::Activation activation_;
  graph::Activation final_activation_;
  bool in_registers_ = false;
  float slope_ = 1;
  float final_slope_ = 1;
};

}  // namespace gloam::backends::cpu
