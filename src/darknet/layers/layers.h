#pragma once

#include <optional>
#include <string_view>

#include "darknet/layer_builder.h"

namespace gloam::darknet {

/// For a window's size, stride, dilation and padding, whose products must fit in an int.
constexpr Bounds window_extent{1, limits::window_extent};
constexpr Bounds window_padding{0, limits::window_extent};

// Each lower_ function adds one layer's ops to the graph and returns the layer's output.

// convolution.cpp
graph::Value lower_convolutional(LayerBuilder& layer);
graph::Value lower_connected(LayerBuilder& layer);
/// The fixed blur that carries a layer's strides when it has `antialiasing`.
graph::Value antialias(LayerBuilder& layer, graph::Value value, int stride_y, int stride_x);
graph::Value lower_deconvolutional(LayerBuilder& layer);
graph::Value lower_local(LayerBuilder& layer);

// rnn.cpp
/// Whether this is an [rnn] or a [crnn] with `shortcut`.
bool sums_its_state(const Section& section);
graph::Value lower_rnn(LayerBuilder& layer);
graph::Value lower_crnn(LayerBuilder& layer);
graph::Value lower_history(LayerBuilder& layer);

// gated.cpp
graph::Value lower_gru(LayerBuilder& layer);
graph::Value lower_lstm(LayerBuilder& layer);
graph::Value lower_conv_lstm(LayerBuilder& layer);

// joins.cpp
graph::Value lower_route(LayerBuilder& layer);
graph::Value lower_shortcut(LayerBuilder& layer);
graph::Value lower_scale_channels(LayerBuilder& layer);
graph::Value lower_sam(LayerBuilder& layer);

// resampling.cpp
graph::Value lower_maxpool(LayerBuilder& layer);
graph::Value lower_local_avgpool(LayerBuilder& layer);
graph::Value lower_avgpool(LayerBuilder& layer);
graph::Value lower_crop(LayerBuilder& layer);
graph::Value lower_upsample(LayerBuilder& layer);
graph::Value lower_reorg(LayerBuilder& layer);
graph::Value lower_reorg3d(LayerBuilder& layer);

// activations.cpp
graph::Value lower_batchnorm(LayerBuilder& layer);
graph::Value lower_normalization(LayerBuilder& layer);
graph::Value lower_attention(LayerBuilder& layer);
graph::Value lower_l2norm(LayerBuilder& layer);
graph::Value lower_dropout(LayerBuilder& layer);
graph::Value lower_activation(LayerBuilder& layer);
graph::Value lower_logistic(LayerBuilder& layer);
graph::Value lower_softmax(LayerBuilder& layer);
graph::Value lower_implicit(LayerBuilder& layer);
graph::Value lower_identity(LayerBuilder& layer);

// heads.cpp
graph::Value lower_yolo(LayerBuilder& layer);
graph::Value lower_gaussian_yolo(LayerBuilder& layer);
graph::Value lower_region(LayerBuilder& layer);
graph::Value lower_anchor_free(LayerBuilder& layer);
graph::Value lower_detection(LayerBuilder& layer);
graph::Value lower_contrastive(LayerBuilder& layer);
graph::Value lower_iseg(LayerBuilder& layer);

// What the layers that learn have in common: their arrays, their windows and their batch norm.

/// pjreddie's CPU code alone divides by √variance + 1e-6 instead.
constexpr float batch_norm_epsilon = 1e-5F;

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
