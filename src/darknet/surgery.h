#pragma once

#include "darknet/model.h"

/// Darknet's operations on a model's weights. Where one adds or removes arrays, the model's cfg
/// changes with them. Each throws Error if the model does not suit it.
namespace gloam::darknet {

/// Moves each layer's batch norm into its weights and bias, and leaves arrays that change nothing.
/// A [batchnorm] has no weights to take it, and stays.
void fold_batch_norms(Model& model, Warnings& warnings);

/// The same, but leaves no arrays.
void remove_batch_norms(Model& model, Warnings& warnings);

/// Gives each [convolutional] and [connected] layer that has none a batch norm that changes
/// nothing. Darknet's has a variance of 0, which multiplies by 316.
void add_batch_norms(Model& model, Warnings& warnings);

/// Makes a model of RGB images one of BGR images, or the other way round.
void swap_red_and_blue(Model& model, Warnings& warnings);

/// Makes a model of pixels from −1 to 1 one of pixels from 0 to 1, but for its padding.
void rescale_input(Model& model, Warnings& warnings);

/// Whether two models of one cfg have the same arrays in the same places.
bool have_same_layout(const Model& one, const Model& other);

}  // namespace gloam::darknet
