#include "darknet/layer_builder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/graph/noise.h"
#include "darknet/schema.h"

namespace gloam::darknet {
namespace {

using graph::Activation;
using graph::NormalizeChannels;
using graph::Value;

constexpr std::pair<std::string_view, Activation> activations[] = {
    {"relu", Activation::relu},
    {"leaky", Activation::leaky},
    {"revleaky", Activation::leaky},
    {"relie", Activation::relie},
    {"ramp", Activation::ramp},
    {"relu6", Activation::relu6},
    {"hardtan", Activation::hardtan},
    {"lhtan", Activation::lhtan},
    {"plse", Activation::plse},
    {"stair", Activation::stair},
    {"elu", Activation::elu},
    {"selu", Activation::selu},
    {"logistic", Activation::logistic},
    {"loggy", Activation::loggy},
    {"tanh", Activation::tanh},
    {"swish", Activation::swish},
    {"gelu", Activation::gelu},
    {"mish", Activation::mish},
    {"hard_mish", Activation::hard_mish}};

constexpr std::pair<std::string_view, NormalizeChannels::Kind> normalizations[] = {
    {"normalize_channels", NormalizeChannels::Kind::clamp},
    {"normalize_channels_softmax", NormalizeChannels::Kind::exp},
    {"normalize_channels_softmax_maxval", NormalizeChannels::Kind::shifted_exp}};

/// The limits on layers, time steps, anchors and lists would multiply to more than any memory.
constexpr std::int64_t most_operations = 1'000'000;

/// Large enough for the strides of any usual network, so that later layers can still be checked.
constexpr Shape placeholder_shape{1, 3, 512, 512};

std::int64_t table_entries(const graph::Op& op) {
  if (const auto* const softmax = std::get_if<graph::Softmax>(&op)) {
    return std::ssize(softmax->run_lengths);
  }
  const auto* const constant = std::get_if<graph::Constant>(&op);
  return constant ? std::ssize(constant->pattern) : 0;
}

Initializer usual_start(ParameterArray::Role role, const Shape& shape, bool measures_statistics) {
  using Role = ParameterArray::Role;
  if (role == Role::weights) return {.spread = std::sqrt(2.0F / shape.sample_size())};
  // Darknet starts every variance at 0, which overflows a network that normalises by it.
  const bool is_one = role == Role::scale || (role == Role::variance && !measures_statistics);
  return {.mean = is_one ? 1.0F : 0.0F};
}

}  // namespace

std::span<const std::pair<std::string_view, Activation>> plain_activations() {
  return activations;
}

LayerBuilder::LayerBuilder(const Cfg& cfg, const std::optional<Shape>& input,
                           const Conventions& conventions, const Regime& regime, Network& network,
                           Diagnostics& diagnostics)
    : cfg_(cfg),
      conventions_(conventions),
      regime_(regime),
      freezing_(regime.is_training ? freezing_at(cfg, conventions.fork.dialect, regime.iteration)
                                   : std::vector<Freezing>(cfg.layers.size())),
      network_(network),
      diagnostics_(diagnostics) {
  network.graph.add(graph::Input{input.value_or(placeholder_shape)});
  if (regime.is_training) network.graph.add(graph::Input{graph::seed_shape});
  poison_.resize(network.graph.size());
  poison_.front() = {!input, !input};
}

void LayerBuilder::add_layer() {
  const std::int64_t parameters_before = network_.parameter_count;
  const Value before = input();
  summary_.clear();
  logits_.reset();
  Value output = section_type(section().name(), section().where()).lower(*this);
  if (freezing_[index()].is_detached) output = add(graph::Detach{}, {output});
  const std::int64_t parameters = network_.parameter_count - parameters_before;
  network_.layers.push_back({section().name(), section().where(), summary_, before, output,
                             parameters, freezing_[index()], logits_});
  outputs_.push_back(output);
}

void LayerBuilder::add_placeholder() {
  const Value value = network_.graph.add(graph::Constant{placeholder_shape, {0}}, {}, index());
  poison_.push_back({true, true});
  failed_layers_.push_back(index());
  network_.layers.push_back({section().name(), section().where(), {}, input(), value});
  outputs_.push_back(value);
}

LayerBuilder::Poison LayerBuilder::poison_of(const graph::Node& node) const {
  Poison poison;
  for (const Value value : node.inputs) {
    poison.channels |= poison_[value].channels;
    poison.size |= poison_[value].size;
  }
  // The cfg gives the number of learned filters, whatever they read.
  const bool has_filters = node.as<graph::Convolution>() || node.as<graph::TransposedConvolution>();
  if (has_filters && !network_.graph[node.inputs[1]].as<graph::Constant>()) poison.channels = false;
  // Only flattening, or a window over the whole input, brings a placeholder down to one pixel.
  if (node.shape.h == 1 && node.shape.w == 1) {
    if (node.as<graph::Permute>()) poison.channels |= poison.size;
    poison.size = false;
  }
  return poison;
}

void LayerBuilder::require_known_shape(Value value) const {
  if (poison_[value].channels || poison_[value].size) throw PoisonedShape();
}

void LayerBuilder::require_known_channels(Value value) const {
  if (!has_known_channels(value)) throw PoisonedShape();
}

void LayerBuilder::require_lowered(int layer) const {
  if (std::ranges::count(failed_layers_, layer) > 0) throw PoisonedShape();
}

Value LayerBuilder::input() const {
  return index() == 0 ? network_.graph.inputs().front() : output_of(index() - 1);
}

Value LayerBuilder::overwrite_input(Value value) {
  if (!outputs_.empty()) outputs_.back() = value;
  return value;
}

std::vector<int> LayerBuilder::referenced_layers(std::string_view key) const {
  std::vector<int> layers = section().integers(key);
  if (layers.empty()) section().reject(key, "is missing; name an earlier layer, as in {}=-2", key);
  for (int& layer : layers) {
    const int written = layer;
    if (layer < 0) layer += index();
    if (layer >= 0 && layer < index()) continue;
    if (index() == 0) {
      section().reject(key,
                       "is in the first layer, which has none before it; put a layer such as "
                       "[convolutional] first");
    }
    section().reject(key,
                     "has {}, which is not a layer before this one (layer {}); use 0 to {}, "
                     "or -1 to -{} to count back",
                     written, index(), index() - 1, index());
  }
  return layers;
}

void LayerBuilder::fail_here(const Error& cause, std::span<const Value> inputs) const {
  for (const Value value : inputs) require_known_shape(value);
  fail_at(section().where(), "layer {} [{}]: {}", index(), section().name(), cause.what());
}

void LayerBuilder::require_room(std::int64_t operations) const {
  if (operations_ + operations <= most_operations) return;
  fail_at(section().where(),
          "layer {} [{}] takes the network past the limit of {} operations; use fewer layers, time "
          "steps, anchors or groups",
          index(), section().name(), most_operations);
}

Value LayerBuilder::add(graph::Op op, const std::vector<Value>& inputs) {
  // A join copies each of its parts.
  const std::int64_t operations =
      (std::holds_alternative<graph::Concat>(op) ? std::ssize(inputs) : 1) + table_entries(op);
  require_room(operations);
  operations_ += operations;
  try {
    const Value value = network_.graph.add(std::move(op), inputs, index());
    poison_.push_back(poison_of(network_.graph[value]));
    return value;
  } catch (const Error& error) {
    fail_here(error, inputs);
  }
}

Shape LayerBuilder::sample_shape(std::int64_t channels, std::int64_t height,
                                 std::int64_t width) const {
  try {
    return Shape::checked(network_.input_shape().n, channels, height, width);
  } catch (const Error& error) {
    fail_here(error, std::array{input()});
  }
}

Value LayerBuilder::parameter(ParameterArray::Role role, const Shape& shape,
                              std::optional<Initializer> start) {
  try {
    Shape::checked(shape.n, shape.c, shape.h, shape.w);
  } catch (const Error& error) {
    fail_here(error, std::array{input()});
  }
  const std::int64_t offset = network_.parameter_count;
  network_.parameter_count += shape.size();
  network_.parameters.push_back(
      {role, index(), offset, shape,
       start.value_or(usual_start(role, shape, uses_batch_statistics()))});
  return add(graph::Parameter{shape, offset});
}

Initializer LayerBuilder::convolution_start(const Shape& weights) const {
  const bool is_normal = conventions_.fork.dialect == Dialect::pjreddie;
  return {.spread = std::sqrt(2.0F / (static_cast<float>(weights.c) * weights.h * weights.w)),
          .draw = is_normal ? Initializer::Draw::normal : Initializer::Draw::uniform};
}

std::string_view LayerBuilder::activation(std::string_view fallback, std::string_view key) const {
  const Option* const option = section().find(key);
  return option ? option->value : fallback;
}

Value LayerBuilder::apply(std::string_view activation, Value value) {
  if (activation == "linear") return value;
  if (activation == "h_sigmoid" || activation == "h_swish") {
    const Value shifted = add(graph::Activate{Activation::relu6}, {scaled(value, 1, 3)});
    const Value gate = scaled(shifted, 1.0F / 6);
    return activation == "h_swish" ? product(value, gate) : gate;
  }
  for (const auto& [name, function] : activations) {
    if (name == activation) return add(graph::Activate{function}, {value});
  }
  for (const auto& [name, kind] : normalizations) {
    if (name == activation) return add(NormalizeChannels{.kind = kind, .epsilon = 1e-4F}, {value});
  }
  section().reject("activation", "is not supported");
}

Value LayerBuilder::activate(Value value, std::string_view fallback) {
  const std::string_view name = activation(fallback);
  if (name != "linear") summary_ += fmt::format(" {}", name);
  return apply(name, value);
}

Value LayerBuilder::sum(Value a, Value b) {
  return add(graph::Arithmetic{graph::Arithmetic::Kind::add}, {a, b});
}

Value LayerBuilder::product(Value a, Value b) {
  return add(graph::Arithmetic{graph::Arithmetic::Kind::multiply}, {a, b});
}

Value LayerBuilder::scaled(Value value, float scale, float offset) {
  return scale == 1 && offset == 0 ? value : add(graph::Affine{scale, offset}, {value});
}

Value LayerBuilder::channels(Value value, int first, int count) {
  Shape part = shape(value);
  if (std::exchange(part.c, count) == count) return value;
  return add(graph::Slice{part, {.first_channel = first}}, {value});
}

Value LayerBuilder::reshaped(Value value, const Shape& to) {
  if (shape(value) == to) return value;
  return add(graph::Permute{{static_cast<int>(to.size())}, {0}, to}, {value});
}

std::shared_ptr<const Tree> LayerBuilder::read_tree(int classes,
                                                    std::optional<graph::Value> source) const {
  const auto path = section().file("tree");
  if (!path) return nullptr;
  auto tree = std::make_shared<const Tree>(
      parse_tree(TextFile::read(*path, "a tree file", section().where("tree"))));
  if (source) require_known_channels(*source);
  if (tree->size() != classes) {
    section().reject(
        "tree",
        "has {} classes, but the layer has {}; give the tree that the model was trained with",
        tree->size(), classes);
  }
  return tree;
}

}  // namespace gloam::darknet
