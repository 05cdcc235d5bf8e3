#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/tensor.h"

namespace gloam::graph {

/// The functions of one element. backends/reference/activation.h states their formulas.
enum class Activation {
  linear,
  relu,
  leaky,
  relie,
  ramp,
  relu6,
  hardtan,
  lhtan,
  plse,
  stair,
  sign,
  elu,
  selu,
  logistic,
  loggy,
  tanh,
  swish,
  gelu,
  mish,
  hard_mish,
};

/// The half-open range of a window's taps that fall inside the input.
struct Taps {
  int first;
  int end;

  constexpr int count() const { return end - first; }
};

/// How a convolution's or a pool's window slides along one axis.
struct WindowAxis {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;  ///< Negative if the last windows are left out.

  /// The number of input cells from the first tap to the last.
  constexpr int reach() const { return (size - 1) * dilation + 1; }

  /// The input coordinate under a tap of window `index`. It may lie outside the input.
  constexpr int source(int index, int tap = 0) const {
    return index * stride - pad_before + tap * dilation;
  }

  constexpr Taps taps_inside(int index, int input) const {
    const int start = source(index);
    if (dilation == 1) return {std::max(-start, 0), std::min(input - start, size)};
    return {divide_up(std::max(-start, 0), dilation),
            std::min(divide_up(std::max(input - start, 0), dilation), size)};
  }

  /// The number of windows. Throws Error if none fits.
  int output(int input) const;

  friend bool operator==(const WindowAxis&, const WindowAxis&) = default;
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  constexpr int area() const { return y.size * x.size; }

  friend bool operator==(const Window&, const Window&) = default;
};

/// The ops that networks are made of. Each has one output, a name, its attributes and a shape rule.
/// They are stated in NCHW coordinates, whatever the order in memory. A shape rule throws Error for
/// inputs that the op cannot take, so kernels may trust theirs.

using Shapes = std::span<const Shape>;

/// What the caller writes before each run. A run may pause between stages, so that a later input
/// can depend on an earlier output: each stage starts at the first of its inputs.
struct Input {
  static constexpr std::string_view name = "input";
  Shape shape;
  int stage = 0;

  Shape output_shape(Shapes) const { return shape; }
};

/// Learned values, at an offset in the model's one flat array of parameters.
struct Parameter {
  static constexpr std::string_view name = "parameter";
  Shape shape;
  std::int64_t offset = 0;

  Shape output_shape(Shapes) const { return shape; }
};

/// Values that outlast a run, channels last at an offset in memory that several runners may share.
/// Training keeps parameters, gradients and momentum in these.
struct Variable {
  static constexpr std::string_view name = "variable";
  Shape shape;
  std::int64_t offset = 0;

  Shape output_shape(Shapes) const { return shape; }
};

/// What a recurrent layer remembers from one run to the next, one sample for each sequence. It
/// belongs to the runner, and starts at zero.
struct State {
  static constexpr std::string_view name = "state";
  Shape shape;

  Shape output_shape(Shapes) const { return shape; }
};

/// target ← keep · target + gain · factor · x, in place, where the target is a Variable or a State.
/// The factor is optional, and has one element. A term whose coefficient is 0 is left out, even if
/// it is not finite. This is the only op with an effect, and later nodes see it.
struct Accumulate {
  static constexpr std::string_view name = "accumulate";
  static constexpr int target = 0, x = 1, factor = 2;
  float keep = 1;
  float gain = 1;

  static Shape output_shape(Shapes inputs);
};

/// Fixed values: `pattern`, repeated until it fills the shape.
struct Constant {
  static constexpr std::string_view name = "constant";
  Shape shape;
  std::vector<float> pattern;

  Shape output_shape(Shapes) const { return shape; }
};

/// y = final_activation(activation(x ⋆ weights + bias) + residual), with zeros outside x.
/// The weights are [filters][channels / groups][rows][columns]. The residual is optional, and
/// only with it may there be a final activation.
struct Convolution {
  static constexpr std::string_view name = "convolution";
  static constexpr int x = 0, weights = 1, bias = 2, residual = 3;
  Window window;
  int groups = 1;
  Activation activation = Activation::linear;
  Activation final_activation = Activation::linear;
  /// A promise that x is all ±1, and that the weights of each filter differ only in their signs.
  bool is_binary = false;

  Shape output_shape(Shapes inputs) const;
};

/// The adjoint of the Convolution from `shape` to x with these weights, plus an optional residual:
/// each cell of x is spread over its window. It is also that convolution's input gradient.
struct TransposedConvolution {
  static constexpr std::string_view name = "transposed convolution";
  static constexpr int x = 0, weights = 1, residual = 2;
  Window window;
  int groups = 1;
  Shape shape;

  Shape output_shape(Shapes inputs) const;
};

/// The maximum or mean of the cells of each window that lie inside the input. The maximum starts at
/// the first cell in row-major order, and only a greater cell replaces it; a NaN is never greater.
struct Pool {
  static constexpr std::string_view name = "pool";
  enum class Kind { max, mean };
  Kind kind = Kind::max;
  Window window;

  Shape output_shape(Shapes inputs) const;
};

/// Each channel's mean over all pixels of all samples, and then each one's mean squared deviation.
struct Moments {
  static constexpr std::string_view name = "moments";

  static Shape output_shape(Shapes inputs);
};

/// y = activation(scale · (x − mean) / √(variance + epsilon) + shift), per channel.
struct BatchNorm {
  static constexpr std::string_view name = "batch norm";
  static constexpr int x = 0, scale = 1, shift = 2, mean = 3, variance = 4;
  float epsilon = 0;
  /// Whether the mean and variance are the Moments of x, so that its gradient must allow for them.
  bool uses_own_moments = false;
  Activation activation = Activation::linear;

  Shape output_shape(Shapes inputs) const;
};

/// Convolution weights with each filter multiplied by scale / √(variance + epsilon).
struct FoldBatchNorm {
  static constexpr std::string_view name = "fold batch norm";
  static constexpr int weights = 0, scale = 1, variance = 2;
  float epsilon = 0;

  Shape output_shape(Shapes inputs) const;
};

/// Convolution weights replaced by ± the mean magnitude in their filter. Zero counts as negative.
struct Binarize {
  static constexpr std::string_view name = "binarize";

  static Shape output_shape(Shapes inputs) { return inputs[0]; }
};

struct Activate {
  static constexpr std::string_view name = "activate";
  Activation activation = Activation::linear;

  static Shape output_shape(Shapes inputs) { return inputs[0]; }
};

/// y = scale · x + offset.
struct Affine {
  static constexpr std::string_view name = "affine";
  float scale = 1;
  float offset = 0;

  static Shape output_shape(Shapes inputs) { return inputs[0]; }
};

/// y = x to the power of `exponent`.
struct Power {
  static constexpr std::string_view name = "power";
  float exponent = 1;

  static Shape output_shape(Shapes inputs) { return inputs[0]; }
};

/// x itself, through which no gradient passes.
struct Detach {
  static constexpr std::string_view name = "detach";

  static Shape output_shape(Shapes inputs) { return inputs[0]; }
};

/// Zeroes each element with this probability and divides the rest by 1 − probability. Element i,
/// counted channels last, is zeroed if draw i of graph/noise.h is below the probability.
struct Dropout {
  static constexpr std::string_view name = "dropout";
  static constexpr int x = 0, seed = 1;
  float probability = 0;
  /// Tells apart the ops that share a seed.
  int salt = 0;

  static Shape output_shape(Shapes inputs);
};

/// The same window of every sample, placed by draws 0 and 1, and mirrored if it `flips` and draw 2
/// is below one half. No gradient passes through it.
struct RandomCrop {
  static constexpr std::string_view name = "random crop";
  static constexpr int x = 0, seed = 1;
  Shape shape;
  bool flips = false;
  int salt = 0;

  Shape output_shape(Shapes inputs) const;
};

/// Sums x along each axis on which `shape` has the extent 1.
struct Sum {
  static constexpr std::string_view name = "sum";
  Shape shape;

  Shape output_shape(Shapes inputs) const;
};

/// a + b or a · b. Along each axis b has the extent of a, or 1 and is then repeated.
struct Arithmetic {
  static constexpr std::string_view name = "arithmetic";
  enum class Kind { add, multiply };
  Kind kind = Kind::add;

  static Shape output_shape(Shapes inputs);
};

/// A softmax of x / temperature over each run of consecutive channels, at each pixel.
struct Softmax {
  static constexpr std::string_view name = "softmax";
  std::vector<int> run_lengths;
  float temperature = 1;

  Shape output_shape(Shapes inputs) const;
};

/// Self-attention among the pixels of each sample. Each head has a range of x's channels, with a
/// query q, a key k and then a value v. It gives Σ softmax(q · k / √key_channels) v, over the
/// pixels of the same area. The areas are equal runs of pixels, in reading order.
struct Attention {
  static constexpr std::string_view name = "attention";
  int heads = 1;
  int key_channels = 1;
  int areas = 1;

  int value_channels(const Shape& x) const { return x.c / heads - 2 * key_channels; }
  int area_pixels(const Shape& x) const { return x.h * x.w / areas; }
  float temperature() const { return std::sqrt(static_cast<float>(key_channels)); }

  Shape output_shape(Shapes inputs) const;
};

/// y = r(x) / (epsilon + the sum of r(x) over the pixel's channels).
struct NormalizeChannels {
  static constexpr std::string_view name = "normalize channels";
  /// r(x) is max(x, floor), exp(x), or exp(x − the pixel's largest x).
  enum class Kind { clamp, exp, shifted_exp };
  Kind kind = Kind::clamp;
  float epsilon = 0;
  float floor = 0;

  static Shape output_shape(Shapes inputs) { return inputs[0]; }
};

/// Evenly spaced cells of a larger tensor: (n, c, y, x) stands for
/// (first_sample + n, first_channel + c, first_row + y · step, first_column + x · step).
struct Lattice {
  int first_channel = 0;
  int step = 1;
  int first_row = 0;
  int first_column = 0;
  int first_sample = 0;
};

/// The inputs' channels, or their samples, one after another.
struct Concat {
  static constexpr std::string_view name = "concat";
  enum class Axis { channels, samples };
  Axis axis = Axis::channels;

  Shape output_shape(Shapes inputs) const;

  /// Where each input lies in the output.
  std::vector<Lattice> places(Shapes inputs) const;
};

/// Picks the cells of a lattice.
struct Slice {
  static constexpr std::string_view name = "slice";
  Shape shape;
  Lattice lattice;

  Shape output_shape(Shapes inputs) const;

  /// Whether this takes whole planes of `input`, and so can be a view of it.
  bool takes_whole_planes(const Shape& input) const {
    return lattice.step == 1 && shape.h == input.h && shape.w == input.w;
  }
};

/// Puts x on a lattice in a tensor that is otherwise `fill`.
struct Pad {
  static constexpr std::string_view name = "pad";
  Shape shape;
  Lattice lattice;
  float fill = 0;

  Shape output_shape(Shapes inputs) const;
};

/// Repeats each pixel `factor` times across and down.
struct Upsample {
  static constexpr std::string_view name = "upsample";
  int factor = 2;

  Shape output_shape(Shapes inputs) const;
};

/// Reads x in NCHW order as an array with `extents`, puts its axes in `order`, and reads that in
/// NCHW order as `shape`. With a single extent it is a reshape.
struct Permute {
  static constexpr std::string_view name = "permute";
  std::vector<int> extents;
  std::vector<int> order;
  Shape shape;

  Shape output_shape(Shapes inputs) const;

  /// The NCHW position in the input that goes to this position in the output.
  int source(int position) const;
};

}  // namespace gloam::graph
