// [convolutional], [connected] and [batchnorm]: the layers that learn.

#include <optional>

#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Value;
using Role = ParameterArray::Role;

/// pjreddie's CPU code alone divides by √variance + 1e-6 instead.
constexpr float batch_norm_epsilon = 1e-5F;
/// The share of each mini-batch in the rolling statistics. AlexeyAB's CPU code alone uses more.
constexpr float rolling_rate = 0.01F;

struct Norm {
  Value scale;
  Value mean;
  Value variance;
};

struct Filters {
  Value weights;
  Value bias;  ///< With a batch norm, this is its shift.
  std::optional<Norm> norm;
};

Norm read_norm(LayerBuilder& layer, int channels) {
  const Shape shape{.c = channels};
  return {layer.parameter(Role::scale, shape), layer.parameter(Role::mean, shape),
          layer.parameter(Role::variance, shape)};
}

Value read_weights(LayerBuilder& layer, const Shape& shape, bool filters_last,
                   std::optional<Start> start = {}) {
  const Value stored = layer.parameter(Role::weights, shape, start);
  if (!filters_last) return stored;
  layer.network().parameters.back().is_transposed = true;
  return layer.add(graph::Permute{{shape.sample_size(), shape.n}, {1, 0}, shape}, {stored});
}

Value zeros(LayerBuilder& layer, int channels) {
  return layer.add(graph::Constant{{.c = channels}, {0}});
}

Value normalize(LayerBuilder& layer, Value value, const Norm& norm, Value shift) {
  if (!layer.uses_batch_statistics()) {
    return layer.add(graph::BatchNorm{batch_norm_epsilon},
                     {value, norm.scale, shift, norm.mean, norm.variance});
  }
  const Shape shape = layer.shape(value);
  const Value moments = layer.add(graph::Moments{}, {value});
  const Value mean = layer.channels(moments, 0, shape.c);
  const Value variance = layer.channels(moments, shape.c, shape.c);
  // As in cuDNN, only the rolling variance is corrected for having been estimated.
  const auto count = static_cast<float>(shape.pixels());
  const float unbiased = count / std::max(count - 1, 1.0F);
  layer.add(graph::Accumulate{1 - rolling_rate, rolling_rate}, {norm.mean, mean});
  layer.add(graph::Accumulate{1 - rolling_rate, rolling_rate * unbiased},
            {norm.variance, variance});
  return layer.add(graph::BatchNorm{batch_norm_epsilon, true},
                   {value, norm.scale, shift, mean, variance});
}

Value convolve(LayerBuilder& layer, const graph::Convolution& op, Value input,
               const Filters& filters) {
  if (!filters.norm) return layer.add(op, {input, filters.weights, filters.bias});
  const Value no_bias = zeros(layer, layer.shape(filters.bias).c);
  return normalize(layer, layer.add(op, {input, filters.weights, no_bias}), *filters.norm,
                   filters.bias);
}

bool is_normalized(const Section& section) {
  return section.flag("batch_normalize") || section.flag("cbn");
}

/// The arrays of the layer that `share_index` names, or of the layer that it shares in turn.
Filters shared_filters(LayerBuilder& layer, const Shape& shape) {
  const Section& section = layer.section();
  int owner = layer.referenced_layers("share_index").front();
  while (layer.section(owner).name() == "convolutional" &&
         layer.section(owner).find("share_index")) {
    const int next = layer.section(owner).integer("share_index", 0);
    owner = next < 0 ? owner + next : next;
  }
  if (layer.section(owner).name() != "convolutional" || layer.section(owner).flag("flipped")) {
    section.reject("share_index", "must name a [convolutional] layer that is not flipped");
  }

  std::vector<Value> arrays;  // in the file's order
  for (const ParameterArray& array : layer.network().parameters) {
    if (array.layer == owner) {
      arrays.push_back(layer.add(graph::Parameter{array.shape, array.offset}));
    }
  }
  if (layer.shape(arrays.back()) != shape ||
      is_normalized(section) != is_normalized(layer.section(owner))) {
    section.reject("share_index",
                   "names the layer at line {}, whose filters, size, input channels or "
                   "batch_normalize differ from this one's",
                   layer.section(owner).where().line);
  }
  Filters filters{arrays.back(), arrays.front()};
  if (is_normalized(section)) filters.norm = {arrays[1], arrays[2], arrays[3]};
  return filters;
}

Filters read_filters(LayerBuilder& layer, const Shape& shape) {
  if (layer.section().find("share_index")) return shared_filters(layer, shape);
  Filters filters{.bias = layer.parameter(Role::bias, {.c = shape.n})};
  if (is_normalized(layer.section())) filters.norm = read_norm(layer, shape.n);
  filters.weights =
      read_weights(layer, shape, layer.section().flag("flipped"), layer.convolution_start(shape));
  return filters;
}

/// AlexeyAB dilates the padding along with the window, but sizes the output as if neither were.
graph::WindowAxis window_axis(const Section& section, std::string_view stride_key) {
  const int size = section.integer("size", 1, window_extent);
  const int stride = section.integer("stride", 1, window_extent);
  const int dilation = size == 1 ? 1 : section.integer("dilation", 1, window_extent);
  const int padding =
      section.flag("pad") ? size / 2 : section.integer("padding", 0, window_padding);
  return {.size = size,
          .stride = section.integer(stride_key, stride, window_extent),
          .dilation = dilation,
          .pad_before = padding * dilation,
          .pad_after = (2 - dilation) * padding + (size - 1) * (dilation - 1)};
}

/// An xnor layer's input is ±1. AlexeyAB's bit-packed inference has no 0, and pads with −1.
Value binary_input(LayerBuilder& layer, graph::Window& window) {
  const Value signs = layer.add(graph::Activate{graph::Activation::sign}, {layer.input()});
  const int margin = window.x.pad_before;
  if (margin == 0) return signs;
  if (layer.regime().is_training) return signs;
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

}  // namespace

Value lower_convolutional(LayerBuilder& layer) {
  const Section& section = layer.section();
  if (section.flag("coordconv")) {
    section.reject("coordconv",
                   "is not supported: Darknet has it only on the GPU, with faulty indexing");
  }
  const bool xnor = section.flag("xnor");
  const int channels = layer.shape(layer.input()).c;
  const int count = section.integer("filters", 1, positive);
  const bool ignores_groups = xnor && layer.conventions().fork.dialect == Dialect::alexeyab;
  const int groups = ignores_groups ? 1 : section.integer("groups", 1, positive);
  if (channels % groups != 0 || count % groups != 0) {
    section.reject("groups", "must divide both the {} input channels and the {} filters", channels,
                   count);
  }

  const graph::Window strided{window_axis(section, "stride_y"), window_axis(section, "stride_x")};
  graph::Window window = strided;
  const bool blurs = section.flag("antialiasing");
  if (blurs) window.y.stride = window.x.stride = 1;
  layer.set_summary(fmt::format("{0}x{0}/{1}{2}", window.x.size, strided.x.stride,
                                groups == 1 ? "" : fmt::format(" groups={}", groups)));

  Filters filters = read_filters(layer, {count, channels / groups, window.y.size, window.x.size});
  if (xnor || section.flag("binary")) {
    filters.weights = layer.add(graph::Binarize{}, {filters.weights});
  }
  const Value input = xnor ? binary_input(layer, window) : layer.input();
  const Value output =
      layer.activate(convolve(layer, {window, groups}, input, filters), "logistic");
  return blurs ? antialias(layer, output, strided.y.stride, strided.x.stride) : output;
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
  return convolve(layer, {window, channels}, value, {weights, zeros(layer, channels)});
}

/// A convolution whose window is the whole input has exactly this layer's weights.
Value lower_connected(LayerBuilder& layer) {
  const Shape in = layer.shape(layer.input());
  const int outputs = layer.section().integer("output", 1, positive);
  Filters filters{.bias = layer.parameter(Role::bias, {.c = outputs})};
  filters.weights =
      read_weights(layer, {outputs, in.c, in.h, in.w}, layer.conventions().connected_is_transposed);
  if (layer.section().flag("batch_normalize")) filters.norm = read_norm(layer, outputs);
  const graph::Window whole{{.size = in.h}, {.size = in.w}};
  return layer.activate(convolve(layer, {whole}, layer.input(), filters), "logistic");
}

Value lower_batchnorm(LayerBuilder& layer) {
  const int channels = layer.shape(layer.input()).c;
  const Value shift = layer.conventions().batchnorm_lacks_shift
                          ? zeros(layer, channels)
                          : layer.parameter(Role::bias, {.c = channels});
  return normalize(layer, layer.input(), read_norm(layer, channels), shift);
}

}  // namespace gloam::darknet
