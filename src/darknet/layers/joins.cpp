// The layers that read earlier layers: [route], [shortcut], [scale_channels] and [sam].

#include <fmt/format.h>

#include <algorithm>

#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Value;

std::vector<int> sources_of(LayerBuilder& layer, std::string_view key) {
  std::vector<int> sources = layer.referenced_layers(key);
  layer.set_summary(fmt::format("{}", fmt::join(sources, ",")));
  return sources;
}

[[noreturn]] void fail_to_join(const LayerBuilder& layer, std::string_view key, int one,
                               int other) {
  layer.require_known_shape(layer.output_of(one));
  layer.require_known_shape(layer.output_of(other));
  throw SizeMismatch(
      layer.section().where(key),
      fmt::format("[{}] cannot join layer {}, which is {}, with layer {}, which is {}",
                  layer.section().name(), one, to_string(layer.shape(layer.output_of(one))), other,
                  to_string(layer.shape(layer.output_of(other)))));
}

/// Darknet's [route] of unequal sizes is a vector, which only some layers can read.
bool may_give_vector(const LayerBuilder& layer) {
  constexpr std::string_view readers[] = {"connected", "rnn",     "gru",      "lstm",
                                          "detection", "softmax", "logistic", "cost"};
  return layer.is_last() ||
         std::ranges::count(readers, layer.section(layer.index() + 1).name()) > 0;
}

/// The first of the channels that a [route] takes, and their count. The key is gloam's own.
std::pair<int, int> channel_range(const LayerBuilder& layer, int source, int channels) {
  const std::vector<int> ends = layer.section().integers("channel_range");
  if (ends.empty()) return {0, channels};
  if (ends.size() != 2 || ends[0] < 0 || ends[0] > ends[1] || ends[1] >= channels) {
    layer.require_known_channels(layer.output_of(source));
    layer.section().reject("channel_range", "must give a first and a last channel, from 0 to {}",
                           channels - 1);
  }
  return {ends[0], ends[1] - ends[0] + 1};
}

/// alpha · x + beta · f where the two overlap, and x elsewhere. As in pjreddie's fork, whichever is
/// larger is visited in steps; this is how his ResNets shrink.
Value add_overlap(LayerBuilder& layer, Value x, float alpha, int source, Value f, float beta) {
  const Shape to = layer.shape(x);
  const Shape from = layer.shape(f);
  if (from == to) return layer.sum(layer.scaled(x, alpha), layer.scaled(f, beta));

  const graph::Lattice in_x{.step = std::max(to.w / from.w, 1)};
  const graph::Lattice in_f{.step = std::max(from.w / to.w, 1)};
  if (in_x.step != std::max(to.h / from.h, 1) || in_f.step != std::max(from.h / to.h, 1)) {
    fail_to_join(layer, "from", layer.index() - 1, source);
  }
  const Shape overlap{to.n, std::min(to.c, from.c), std::min(to.h, from.h), std::min(to.w, from.w)};
  Value change = layer.scaled(layer.add(graph::Slice{overlap, in_f}, {f}), beta);
  if (alpha != 1) {
    change =
        layer.sum(change, layer.scaled(layer.add(graph::Slice{overlap, in_x}, {x}), alpha - 1));
  }
  return layer.sum(x, overlap == to ? change : layer.add(graph::Pad{to, in_x}, {change}));
}

/// AlexeyAB's learned weights, as one channel for each operand, normalised across the operands.
/// Within a channel there is one weight, or one for each of the layer's channels.
Value operand_weights(LayerBuilder& layer, int operands, int weights_each) {
  using graph::NormalizeChannels;
  const Value weights = layer.parameter(ParameterArray::Role::weights,
                                        {.c = operands, .h = weights_each}, Initializer{.mean = 1});
  const Option* const option = layer.section().find("weights_normalization");
  if (!option || option->value == "none") return weights;
  const auto kind = option->value == "softmax" ? NormalizeChannels::Kind::shifted_exp
                                               : NormalizeChannels::Kind::clamp;
  return layer.add(NormalizeChannels{.kind = kind, .epsilon = 1e-4F, .floor = 0.001F}, {weights});
}

void apply_weights(LayerBuilder& layer, std::vector<Value>& operands, bool per_channel) {
  const int channels = layer.shape(operands.front()).c;
  const int count = static_cast<int>(operands.size());
  const int weights_each = per_channel ? channels : 1;
  const Value weights = operand_weights(layer, count, weights_each);
  for (int i = 0; i < count; ++i) {
    const int used = std::min(channels, layer.shape(operands[i]).c);
    const Value own = layer.reshaped(layer.channels(weights, i, 1), {.c = weights_each});
    operands[i] = layer.product(layer.channels(operands[i], 0, used),
                                layer.channels(own, 0, std::min(used, weights_each)));
  }
}

/// The layer that `from` names, times the previous layer, which must have the shape `factor`.
Value gate(LayerBuilder& layer, Shape (*factor)(const Section&, Shape)) {
  const int source = sources_of(layer, "from").front();
  const Value gated = layer.output_of(source);
  if (layer.shape(layer.input()) != factor(layer.section(), layer.shape(gated))) {
    fail_to_join(layer, "from", layer.index() - 1, source);
  }
  return layer.activate(layer.product(gated, layer.input()), "linear");
}

}  // namespace

Value lower_route(LayerBuilder& layer) {
  const Section& section = layer.section();
  const std::vector<int> sources = sources_of(layer, "layers");
  const int groups = section.integer("groups", 1, positive);
  const int group = section.integer("group_id", 0, not_negative);
  if (group >= groups) section.reject("group_id", "must be below groups, which is {}", groups);

  const Shape first = layer.shape(layer.output_of(sources.front()));
  const auto unequal = std::ranges::find_if(sources, [&](int source) {
    const Shape shape = layer.shape(layer.output_of(source));
    return shape.h != first.h || shape.w != first.w;
  });
  const bool is_vector = unequal != sources.end();
  if (is_vector && !may_give_vector(layer)) {
    fail_to_join(layer, "layers", sources.front(), *unequal);
  }

  std::vector<Value> parts;
  for (const int source : sources) {
    const Shape shape = layer.shape(layer.output_of(source));
    if (shape.c % groups != 0) {
      layer.require_known_channels(layer.output_of(source));
      section.reject(
          "groups",
          "does not divide the {} channels of layer {}; change groups, or that layer's filters",
          shape.c, source);
    }
    const int share = shape.c / groups;
    const auto [start, count] = channel_range(layer, source, share);
    const Value part = layer.channels(layer.output_of(source), group * share + start, count);
    parts.push_back(is_vector ? layer.reshaped(part, {shape.n, count * shape.h * shape.w}) : part);
  }
  return parts.size() == 1 ? parts.front() : layer.add(graph::Concat{}, parts);
}

Value lower_shortcut(LayerBuilder& layer) {
  const Section& section = layer.section();
  const std::vector<int> sources = sources_of(layer, "from");
  std::vector<Value> operands{layer.input()};
  for (const int source : sources) operands.push_back(layer.output_of(source));
  if (const Option* const type = section.find("weights_type"); type && type->value != "none") {
    apply_weights(layer, operands, type->value == "per_channel");
  }

  Value total = operands.front();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const float alpha = i == 0 ? section.number("alpha", 1) : 1;
    total =
        add_overlap(layer, total, alpha, sources[i], operands[i + 1], section.number("beta", 1));
  }
  return layer.activate(total, "linear");
}

Value lower_scale_channels(LayerBuilder& layer) {
  return gate(layer, [](const Section& section, Shape gated) {
    return section.flag("scale_wh") ? Shape{gated.n, 1, gated.h, gated.w} : Shape{gated.n, gated.c};
  });
}

Value lower_sam(LayerBuilder& layer) {
  return gate(layer, [](const Section&, Shape gated) { return gated; });
}

}  // namespace gloam::darknet
