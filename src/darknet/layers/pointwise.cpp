// [activation], [softmax], and the layers that do nothing at inference.

#include "darknet/layers/layers.h"

namespace gloam::darknet {

using graph::Value;

Value lower_activation(LayerBuilder& layer) {
  return layer.activate(layer.input(), "linear");
}

/// Over the flattened sample and not per pixel, unless `spatial` is set.
Value lower_softmax(LayerBuilder& layer) {
  const Section& section = layer.section();
  const float temperature = section.number("temperature", 1);
  if (temperature <= 0) section.reject("temperature", "must be above 0");
  const Shape in = layer.shape(layer.input());
  const Shape shape = section.flag("spatial") ? in : layer.sample_shape(in.sample_size(), 1, 1);

  const int groups = section.integer("groups", 1, positive);
  if (shape.c % groups != 0) section.reject("groups", "does not divide the {} inputs", shape.c);
  const auto tree = layer.read_tree(shape.c);
  layer.network().tree = tree;
  return layer.add(
      graph::Softmax{tree ? tree->group_sizes() : std::vector(groups, shape.c / groups),
                     temperature},
      {layer.reshaped(layer.input(), shape)});
}

Value lower_identity(LayerBuilder& layer) {
  return layer.input();
}

}  // namespace gloam::darknet
