#pragma once

#include <string_view>
#include <variant>

#include "core/graph/forward_ops.h"

namespace gloam::graph {

/// The ops that only gradient rules emit. `dy` is the gradient of the forward op's output.

/// The gradient of a convolution's weights, summed over the batch.
struct FilterGradient {
  static constexpr std::string_view name = "filter gradient";
  static constexpr int dy = 0, x = 1;
  Window window;
  int groups = 1;

  Shape output_shape(Shapes inputs) const;
};

/// dy · activation′(x).
struct ActivateGradient {
  static constexpr std::string_view name = "activate gradient";
  static constexpr int dy = 0, x = 1;
  Activation activation = Activation::linear;

  static Shape output_shape(Shapes inputs) { return inputs[x]; }
};

/// Which tap of each window a max Pool takes, as row · columns + column.
struct ArgMax {
  static constexpr std::string_view name = "arg max";
  Window window;

  Shape output_shape(Shapes inputs) const {
    return Pool{Pool::Kind::max, window}.output_shape(inputs);
  }
};

/// Each cell of a pool's input gathers from the windows that cover it: a share of a mean, or all of
/// a maximum if it was the one. Taps are compared and never used as addresses.
struct PoolGradient {
  static constexpr std::string_view name = "pool gradient";
  static constexpr int dy = 0, arg_max = 1;
  Pool pool;
  Shape shape;

  Shape output_shape(Shapes) const { return shape; }
};

/// The gradients of a batch norm's scale and then of its shift: Σ g · x̂ and Σ g for each channel,
/// where x̂ = (x − mean) / √(variance + epsilon) and g = dy · activation′(scale · x̂ + shift).
/// The inputs are the batch norm's, and then dy.
struct BatchNormSums {
  static constexpr std::string_view name = "batch norm sums";
  static constexpr int dy = 5;
  BatchNorm norm;

  static Shape output_shape(Shapes inputs) { return Moments::output_shape(inputs); }
};

/// scale / √(variance + epsilon) · (g − (Σ g + x̂ · Σ g · x̂) / pixels). The inputs are those of
/// BatchNormSums and, if the norm uses its own moments, those sums; otherwise they count as 0.
struct BatchNormGradient {
  static constexpr std::string_view name = "batch norm gradient";
  static constexpr int dy = 5, sums = 6;
  BatchNorm norm;
  /// Those of the whole batch, if x is only a band of it.
  int pixels = 0;

  int pixels_in(const Shape& x) const { return pixels > 0 ? pixels : x.pixels(); }

  static Shape output_shape(Shapes inputs) { return inputs[BatchNorm::x]; }
};

/// y · (dy − Σ dy · y) / temperature, with the sum over the run.
struct SoftmaxGradient {
  static constexpr std::string_view name = "softmax gradient";
  static constexpr int dy = 0, y = 1;
  Softmax softmax;

  static Shape output_shape(Shapes inputs) { return inputs[y]; }
};

struct NormalizeChannelsGradient {
  static constexpr std::string_view name = "normalize channels gradient";
  static constexpr int dy = 0, x = 1, y = 2;
  NormalizeChannels normalize;

  static Shape output_shape(Shapes inputs) { return inputs[x]; }
};

using Op =
    std::variant<Input, Parameter, Variable, State, Constant, Accumulate, Convolution,
                 TransposedConvolution, Pool, Moments, BatchNorm, FoldBatchNorm, Binarize, Activate,
                 Affine, Power, Detach, Dropout, RandomCrop, Sum, Arithmetic, Softmax, Attention,
                 NormalizeChannels, Concat, Slice, Pad, Upsample, Permute, FilterGradient,
                 ActivateGradient, ArgMax, PoolGradient, BatchNormSums, BatchNormGradient,
                 SoftmaxGradient, NormalizeChannelsGradient>;

std::string_view name_of(const Op& op);

}  // namespace gloam::graph
