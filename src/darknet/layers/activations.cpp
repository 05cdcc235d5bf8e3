// The layers that change values and leave them in their places: normalisations, activations,
// [attention], [softmax] and [dropout]. Also [implicit], and the layers that only pass their input
// on.

#include "core/graph/passes.h"
#include "darknet/cfg.h"
#include "darknet/layers/layers.h"

namespace gloam::darknet {

using graph::Value;

Value lower_batchnorm(LayerBuilder& layer) {
  const int channels = layer.shape(layer.input()).c;
  const Value shift = layer.conventions().batchnorm_lacks_shift
                          ? no_bias(layer, channels)
                          : layer.parameter(ParameterArray::Role::bias, {.c = channels});
  return batch_normalize(layer, layer.input(), read_norm(layer, channels), shift);
}

/// x · (kappa + alpha · the sum of x² over a window of channels) to the power of −beta. With the
/// channels laid out as rows, the bracket is a convolution. Darknet's running sum also subtracts
/// the square of channel size / 2 from every window, by mistake.
Value lower_normalization(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int size = section.integer("size", 5, window_extent);
  const Value x = layer.input();
  const Shape in = layer.shape(x);
  const Value squares = layer.reshaped(layer.product(x, x), {in.n, 1, in.c, in.h * in.w});
  const Value alpha = layer.add(graph::Constant{{.h = size}, {amount(section, "alpha", 1e-4F)}});
  const Value kappa = layer.add(graph::Constant{{}, {amount(section, "kappa", 1)}});
  const graph::Window window{{.size = size, .pad_before = (size - 1) / 2, .pad_after = size / 2}};
  const Value sums = layer.add(graph::Convolution{window}, {squares, alpha, kappa});
  const graph::Power power{-section.number("beta", 0.75F)};
  return layer.product(x, layer.add(power, {layer.reshaped(sums, in)}));
}

Value lower_l2norm(LayerBuilder& layer) {
  const Value x = layer.input();
  const Shape in = layer.shape(x);
  const Value sums = layer.add(graph::Sum{{in.n, 1, in.h, in.w}}, {layer.product(x, x)});
  return layer.product(x, layer.add(graph::Power{-0.5F}, {sums}));
}

Value lower_attention(LayerBuilder& layer) {
  const Section& section = layer.section();
  const Shape in = layer.shape(layer.input());
  const graph::Attention op{section.integer("heads", 1, positive),
                            section.integer("key_channels", 1, positive),
                            section.integer("areas", 1, positive)};
  if (in.c % op.heads != 0 || op.value_channels(in) < 1) {
    layer.require_known_channels(layer.input());
    section.reject(
        {"heads", "key_channels"},
        "must divide the {} input channels into parts of more than 2 x {}: a query, a key "
        "and a value",
        in.c, op.key_channels);
  }
  if (in.h * in.w % op.areas != 0) {
    layer.require_known_shape(layer.input());
    throw SizeMismatch(
        section.where("areas"),
        fmt::format("areas={} does not divide the input of {}", op.areas, to_string(in)));
  }
  layer.set_summary(fmt::format("{} heads", op.heads));
  if (!layer.regime().is_training) return layer.add(op, {layer.input()});
  return add_attention_steps(op, layer.input(), in,
                             [&](graph::Op step, const std::vector<Value>& inputs) {
                               return layer.add(std::move(step), inputs);
                             });
}

Value lower_activation(LayerBuilder& layer) {
  return layer.activate(layer.input(), "linear");
}

Value lower_logistic(LayerBuilder& layer) {
  layer.set_logits(layer.input());
  return layer.apply("logistic", layer.input());
}

/// Over the flattened sample and not per pixel, unless `spatial` is set.
Value lower_softmax(LayerBuilder& layer) {
  const Section& section = layer.section();
  const float temperature = positive_amount(section, "temperature", 1);
  const Shape in = layer.shape(layer.input());
  const Shape shape = section.flag("spatial") ? in : layer.sample_shape(in.sample_size(), 1, 1);

  const Value logits = layer.reshaped(layer.input(), shape);
  layer.set_logits(logits);
  const int groups = section.integer("groups", 1, positive);
  if (shape.c % groups != 0) {
    layer.require_known_channels(logits);
    section.reject("groups", "does not divide the {} inputs; use a number that does", shape.c);
  }
  const auto tree = layer.read_tree(shape.c, logits);
  layer.network().tree = tree;
  return layer.add(
      graph::Softmax{tree ? tree->group_sizes() : std::vector(groups, shape.c / groups),
                     temperature},
      {logits});
}

/// Learned values that are the same for every sample.
Value lower_implicit(LayerBuilder& layer) {
  const Section& section = layer.section();
  const Shape out = layer.sample_shape(section.integer("filters", 128, positive),
                                       section.integer("atoms", 1, positive), 1);
  const Value learned =
      layer.parameter(ParameterArray::Role::weights, {1, out.c, out.h, 1},
                      Initializer{section.number("mean", 0), section.number("std", 0.2F)});
  return layer.sum(layer.add(graph::Constant{out, {0}}), learned);
}

Value lower_identity(LayerBuilder& layer) {
  return layer.input();
}

Value lower_dropout(LayerBuilder& layer) {
  if (!layer.regime().is_training) return layer.input();
  const Section& section = layer.section();
  if (section.flag("dropblock")) {
    section.reject("dropblock", "is not supported in training; remove it to drop single values");
  }
  const bool is_pjreddie = layer.conventions().fork.dialect == Dialect::pjreddie;
  const float probability = section.number("probability", is_pjreddie ? 0.5F : 0.2F);
  if (probability < 0 || probability >= 1) {
    section.reject("probability", "must be at least 0 and below 1");
  }
  // Darknet drops in place, so a [route] to the layer before sees the dropped values too.
  return layer.overwrite_input(
      layer.add(graph::Dropout{probability, layer.index()}, {layer.input(), layer.random_seed()}));
}

}  // namespace gloam::darknet
