#pragma once

#include "darknet/model.h"

/// A model's first layers, for another to start from.
namespace gloam::darknet {

/// For a model that `load_to_train` made of this file with the seed 0: the number of the first
/// layer whose weights are random and not the file's, or else the count of all layers.
int layers_loaded(const Model& model, const WeightsFile& weights);

/// Leaves only these layers' arrays for `write_weights`. Throws Error if they have none.
void keep_first_layers(Model& model, int layers);

}  // namespace gloam::darknet
