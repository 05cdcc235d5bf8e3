#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/shape.h"
#include "graph/activation.h"
#include "graph/window.h"

/// The ops that networks are made of. Each has one output, a name, its attributes and a shape rule.
/// They are stated in NCHW coordinates, whatever the order in memory. A shape rule throws Error for
/// inputs that the op cannot take, so kernels may trust theirs.
namespace gloam::graph {

using Shapes = std::span<const Shape>;

/// What the caller writes before each run.
struct Input {
  static constexpr std::string_view name = "input";
  Shape shape;

  Shape output_shape(Shapes) const { return shape; }
};

/// Learned values, at an offset in the model's one flat array of parameters.
struct Parameter {
  static constexpr std::string_view name = "parameter";
  Shape shape;
  std::int64_t offset = 0;

  Shape output_shape(Shapes) const { return shape; }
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

  Shape output_shape(Shapes inputs) const;
};

/// The maximum or mean of the cells of each window that lie inside the input.
struct Pool {
  static constexpr std::string_view name = "pool";
  enum class Kind { max, mean };
  Kind kind = Kind::max;
  Window window;

  Shape output_shape(Shapes inputs) const;
};

/// y = scale · (x − mean) / √(variance + epsilon) + shift, per channel.
struct BatchNorm {
  static constexpr std::string_view name = "batch norm";
  static constexpr int x = 0, scale = 1, shift = 2, mean = 3, variance = 4;
  float epsilon = 0;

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

/// The inputs' channels, one after another.
struct Concat {
  static constexpr std::string_view name = "concat";

  static Shape output_shape(Shapes inputs);
};

/// Evenly spaced cells of a larger tensor: (c, y, x) stands for
/// (first_channel + c, y · step, x · step).
struct Lattice {
  int first_channel = 0;
  int step = 1;
};

/// Picks the cells of a lattice.
struct Slice {
  static constexpr std::string_view name = "slice";
  Shape shape;
  Lattice lattice;

  Shape output_shape(Shapes inputs) const;

  /// Whether this takes whole planes of `input`, and so can be a view of it.
  bool is_channel_range(const Shape& input) const {
    return lattice.step == 1 && shape.h == input.h && shape.w == input.w;
  }
};

/// Puts x on a lattice, moved down and right by `margin`, in a tensor that is otherwise `fill`.
struct Pad {
  static constexpr std::string_view name = "pad";
  Shape shape;
  Lattice lattice;
  int margin = 0;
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

using Op = std::variant<Input, Parameter, Constant, Convolution, Pool, BatchNorm, FoldBatchNorm,
                        Binarize, Activate, Affine, Arithmetic, Softmax, NormalizeChannels, Concat,
                        Slice, Pad, Upsample, Permute>;

std::string_view name_of(const Op& op);

}  // namespace gloam::graph
