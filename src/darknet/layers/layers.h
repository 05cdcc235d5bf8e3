#pragma once

#include "darknet/layer_builder.h"

/// Each function adds one layer's ops to the graph and returns the layer's output.
namespace gloam::darknet {

/// For a window's size, stride, dilation and padding, whose products must fit in an int.
constexpr Bounds window_extent{1, limits::window_extent};
constexpr Bounds window_padding{0, limits::window_extent};

// convolution.cpp
graph::Value lower_convolutional(LayerBuilder& layer);
graph::Value lower_connected(LayerBuilder& layer);
/// The fixed blur that carries a layer's strides when it has `antialiasing`.
graph::Value antialias(LayerBuilder& layer, graph::Value value, int stride_y, int stride_x);

// convolution_variants.cpp
graph::Value lower_deconvolutional(LayerBuilder& layer);
graph::Value lower_local(LayerBuilder& layer);

// normalization.cpp
graph::Value lower_batchnorm(LayerBuilder& layer);
graph::Value lower_normalization(LayerBuilder& layer);
graph::Value lower_l2norm(LayerBuilder& layer);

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

// random.cpp
graph::Value lower_dropout(LayerBuilder& layer);
graph::Value lower_crop(LayerBuilder& layer);

// pooling.cpp
graph::Value lower_maxpool(LayerBuilder& layer);
graph::Value lower_local_avgpool(LayerBuilder& layer);
graph::Value lower_avgpool(LayerBuilder& layer);

// joins.cpp
graph::Value lower_route(LayerBuilder& layer);
graph::Value lower_shortcut(LayerBuilder& layer);
graph::Value lower_scale_channels(LayerBuilder& layer);
graph::Value lower_sam(LayerBuilder& layer);

// reshaping.cpp
graph::Value lower_upsample(LayerBuilder& layer);
graph::Value lower_reorg(LayerBuilder& layer);
graph::Value lower_reorg3d(LayerBuilder& layer);

// pointwise.cpp
graph::Value lower_activation(LayerBuilder& layer);
graph::Value lower_logistic(LayerBuilder& layer);
graph::Value lower_softmax(LayerBuilder& layer);
graph::Value lower_implicit(LayerBuilder& layer);
graph::Value lower_identity(LayerBuilder& layer);

// heads.cpp
graph::Value lower_yolo(LayerBuilder& layer);
graph::Value lower_gaussian_yolo(LayerBuilder& layer);
graph::Value lower_region(LayerBuilder& layer);
/// Records this layer as a head of the network.
void add_head(LayerBuilder& layer, Head head);

// detection.cpp
graph::Value lower_detection(LayerBuilder& layer);

// embeddings.cpp
graph::Value lower_contrastive(LayerBuilder& layer);
graph::Value lower_iseg(LayerBuilder& layer);
/// Rejects `key` unless `embeddings` has a vector for each box that the head reads from `grid`.
void check_embeddings(const LayerBuilder& layer, std::string_view key, graph::Value embeddings,
                      graph::Value grid, const Head& head);

}  // namespace gloam::darknet
