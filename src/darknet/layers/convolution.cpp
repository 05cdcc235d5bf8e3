// [convolutional] and [connected].

#include "darknet/layers/filters.h"
#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Value;

/// The arrays of the layer that `share_index` names, or of the layer that it shares in turn.
Filters shared_filters(LayerBuilder& layer, const Shape& shape) {
  const Section& section = layer.section();
  const int owner = layer.referenced_layers("share_index").front();
  layer.require_lowered(owner);
  const Section& named = layer.section(owner);
  if (named.name() != "convolutional" || (named.flag("flipped") && !named.find("share_index"))) {
    section.reject("share_index", "must name a [convolutional] layer that is not flipped");
  }

  std::vector<Value> arrays;  // in the file's order
  const graph::Graph& graph = layer.network().graph;
  for (Value value = layer.first_node_of(owner); value < layer.first_node_of(owner + 1); ++value) {
    if (graph[value].as<graph::Parameter>()) arrays.push_back(layer.add(graph[value].op));
  }
  if (layer.shape(arrays.back()) != shape ||
      is_normalized(section) != is_normalized(layer.section(owner))) {
    section.reject("share_index",
                   "names the layer at line {}, whose filters, size, input channels or "
                   "batch_normalize differ from this one's; make them the same",
                   layer.section(owner).where().line);
  }
  Filters filters{arrays.back(), arrays.front()};
  if (!is_normalized(section)) return filters;
  // One set of rolling statistics cannot follow two inputs. So they follow the owner's, and this
  // layer learns with them as they are, which is how it will run.
  filters.norm = {arrays[1], arrays[2], arrays[3]};
  if (layer.conventions().is_trained_by_gloam) fix_statistics(layer, *filters.norm);
  return filters;
}

/// An xnor layer's input is ±1. AlexeyAB's bit-packed inference has no 0, and pads with −1. His
/// training pads with 0, and so teaches another function than the one that runs; gloam's does not.
Value binary_input(LayerBuilder& layer, graph::Window& window) {
  const Value signs = layer.add(graph::Activate{graph::Activation::sign}, {layer.input()});
  const int margin = window.x.pad_before;
  if (margin == 0) return signs;
  const DialectChoice& fork = layer.conventions().fork;
  report_assumed_dialect(fork, "the padding of xnor layers", layer.warnings());
  if (fork.dialect != Dialect::alexeyab) return signs;

  for (graph::WindowAxis* const axis : {&window.y, &window.x}) {
    axis->pad_before -= margin;
    axis->pad_after -= margin;
  }
  const Shape in = layer.shape(signs);
  const Shape padded = layer.sample_shape(in.c, in.h + 2LL * margin, in.w + 2LL * margin);
  return layer.add(
      graph::Pad{
          .shape = padded, .lattice = {.first_row = margin, .first_column = margin}, .fill = -1},
      {signs});
}

/// 2 · i / count − 1 for each cell i along one axis of `shape`.
Value ramp_along(LayerBuilder& layer, const Shape& shape) {
  layer.require_room(shape.size());
  std::vector<float> ramp(shape.size());
  for (std::size_t i = 0; i < ramp.size(); ++i) ramp[i] = 2.0F * i / ramp.size() - 1;
  return layer.add(graph::Constant{shape, std::move(ramp)});
}

/// Overwrites the first three channels with each pixel's x, y and distance from the centre. This is
/// what `coordconv` is meant to do; Darknet has it only on the GPU, with faulty indexing.
Value with_coordinates(LayerBuilder& layer, Value value) {
  const Shape shape = layer.shape(value);
  if (shape.c <= 3) {
    layer.section().reject("coordconv", "takes up 3 filters, so there must be more; raise filters");
  }
  const Value plane = layer.add(graph::Constant{{shape.n, 1, shape.h, shape.w}, {0}});
  const Value x = layer.sum(plane, ramp_along(layer, {.w = shape.w}));
  const Value y = layer.sum(plane, ramp_along(layer, {.h = shape.h}));
  const Value xx = layer.product(x, x);
  const Value radius = layer.add(graph::Power{0.5F}, {layer.sum(xx, layer.product(y, y))});
  return layer.add(graph::Concat{}, {x, y, radius, layer.channels(value, 3, shape.c - 3)});
}

}  // namespace

Value lower_convolutional(LayerBuilder& layer) {
  const Section& section = layer.section();
  const bool xnor = section.flag("xnor");
  const int channels = layer.shape(layer.input()).c;
  const int count = section.integer("filters", 1, positive);
  const int groups = read_groups(layer, channels, count);

  const graph::Window strided{read_window_axis(section, "stride_y"),
                              read_window_axis(section, "stride_x")};
  graph::Window window = strided;
  const bool blurs = section.flag("antialiasing");
  if (blurs) window.y.stride = window.x.stride = 1;
  layer.set_summary(fmt::format("{0}x{0}/{1}{2}", window.x.size, strided.x.stride,
                                groups == 1 ? "" : fmt::format(" groups={}", groups)));

  const Shape weights{count, channels / groups, window.y.size, window.x.size};
  Filters filters = section.find("share_index") ? shared_filters(layer, weights)
                                                : read_convolution_filters(layer, weights);
  if (xnor || section.flag("binary")) {
    filters.weights = layer.add(graph::Binarize{}, {filters.weights});
  }
  const Value input = xnor ? binary_input(layer, window) : layer.input();
  const graph::Convolution op{.window = window, .groups = groups, .is_binary = xnor};
  Value output = layer.activate(convolve(layer, op, input, filters), "logistic");
  if (blurs) output = antialias(layer, output, strided.y.stride, strided.x.stride);
  return section.flag("coordconv") ? with_coordinates(layer, output) : output;
}

Value antialias(LayerBuilder& layer, Value value, int stride_y, int stride_x) {
  const bool is_box = layer.section().integer("antialiasing", 0) == 2;
  const int size = is_box ? 2 : 3;
  const int padding = is_box ? 0 : 1;
  std::vector<float> taps{0.25F};
  if (!is_box) taps = {0.0625F, 0.125F, 0.0625F, 0.125F, 0.25F, 0.125F, 0.0625F, 0.125F, 0.0625F};

  const int channels = layer.shape(value).c;
  const Value weights = layer.add(graph::Constant{{channels, 1, size, size}, std::move(taps)});
  const graph::Window window{{size, stride_y, 1, padding, padding},
                             {size, stride_x, 1, padding, padding}};
  return convolve(layer, {window, channels}, value, {weights, no_bias(layer, channels)});
}

/// A convolution whose window is the whole input has exactly this layer's weights.
Value lower_connected(LayerBuilder& layer) {
  const Shape in = layer.shape(layer.input());
  const int outputs = layer.section().integer("output", 1, positive);
  const Filters filters = read_connected_filters(layer, {outputs, in.c, in.h, in.w});
  const graph::Window whole{{.size = in.h}, {.size = in.w}};
  return layer.activate(convolve(layer, {whole}, layer.input(), filters), "logistic");
}

}  // namespace gloam::darknet
