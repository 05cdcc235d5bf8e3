#pragma once

#include <optional>
#include <string_view>

#include "darknet/layer_builder.h"

/// What the layers that learn have in common: their arrays, their windows and their batch norm.
namespace gloam::darknet {

/// pjreddie's CPU code alone divides by √variance + 1e-6 instead.
constexpr float batch_norm_epsilon = 1e-5F;

struct Norm {
  graph::Value scale;
  graph::Value mean;
  graph::Value variance;
  /// Whether training uses these statistics as they are, as inference does.
  bool is_fixed = false;
};

struct Filters {
  graph::Value weights;
  graph::Value bias;  ///< With a batch norm, this is its shift.
  std::optional<Norm> norm;
};

bool is_normalized(const Section& section);

Norm read_norm(LayerBuilder& layer, int channels);
/// Makes a batch norm the same function in training as in inference.
void fix_statistics(LayerBuilder& layer, Norm& norm);
/// In a convolution's order: bias, batch norm, weights.
Filters read_convolution_filters(LayerBuilder& layer, const Shape& weights);
/// In a [connected] layer's order: bias, weights, batch norm.
Filters read_connected_filters(LayerBuilder& layer, const Shape& weights);

/// The section's `groups`, which must divide both counts.
int read_groups(const LayerBuilder& layer, int channels, int filters);
/// The padding on each side that `pad` or `padding` asks for.
int read_padding(const Section& section, int size);
graph::WindowAxis read_window_axis(const Section& section, std::string_view stride_key,
                                   int default_size = 1);

graph::Value no_bias(LayerBuilder& layer, int channels);
graph::Value batch_normalize(LayerBuilder& layer, graph::Value value, const Norm& norm,
                             graph::Value shift);
/// The convolution, and then the batch norm or the bias.
graph::Value convolve(LayerBuilder& layer, const graph::Convolution& op, graph::Value input,
                      const Filters& filters);

}  // namespace gloam::darknet
