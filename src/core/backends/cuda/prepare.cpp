#include "core/backends/cuda/kernels.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/graph/passes.h"

namespace gloam::backends::cuda {
namespace {

using graph::Node;
using graph::Value;

/// Tensor cores read 16 bytes of channels at a time.
constexpr int half_channel_multiple = 8;

class Preparer {
 public:
  Preparer(const graph::Graph& source, ElementType precision)
      : source_(source), precision_(precision) {}

  graph::Graph run() && {
    std::vector<Value> outputs(source_.outputs().size());
    std::multimap<Value, std::size_t> output_places;
    for (std::size_t i = 0; i < outputs.size(); ++i) output_places.emplace(source_.outputs()[i], i);

    for (Value value = 0; value < source_.size(); ++value) {
      Node node = source_[value];
      for (Value& input : node.inputs) input = renamed_[input];
      layer_ = node.layer;
      renamed_.push_back(node.is_constant ? add(node.op, node.inputs, ElementType::f32)
                                          : rewrite(node));
      // At once, so that the copy is in the same stage.
      for (auto [place, end] = output_places.equal_range(value); place != end; ++place) {
        outputs[place->second] = add(graph::Affine{}, {renamed_.back()}, ElementType::f32);
      }
    }
    result_.set_outputs(std::move(outputs));
    return std::move(result_);
  }

 private:
  Value add(graph::Op op, std::vector<Value> inputs, ElementType type) {
    return result_.add(std::move(op), std::move(inputs), layer_, type);
  }
  Shape shape(Value value) const { return result_[value].shape; }

  Value rewrite(Node& node) {
    if (node.as<graph::Convolution>()) return convolution(node);
    if (node.as<graph::TransposedConvolution>()) return transposed_convolution(node);
    if (node.as<graph::FilterGradient>()) return filter_gradient(node);
    if (node.as<graph::Sum>() && node.shape.pixels() == 1 && node.shape.c == 1) {
      // Only the sum over pixels is shared among many threads.
      const graph::Sum by_channel{{.c = shape(node.inputs[0]).c}};
      node.inputs[0] = add(by_channel, node.inputs, ElementType::f32);
    }
    const ElementType type = type_of(node);
    if (node.as<graph::Concat>()) {
      for (Value& part : node.inputs) {
        if (result_[part].as<graph::Input>()) part = add(graph::Affine{}, {part}, type);
      }
    }
    return add(node.op, node.inputs, type);
  }

  ElementType type_of(const Node& node) const {
    constexpr int largest_exact_bf16 = 256;
    const auto* const arg_max = node.as<graph::ArgMax>();
    const bool needs_range = node.as<graph::Moments>() || node.as<graph::BatchNormSums>() ||
                             node.as<graph::Sum>() || node.as<graph::Accumulate>() ||
                             node.as<graph::Power>() ||
                             (arg_max && arg_max->window.area() > largest_exact_bf16);
    const auto is_half = [&](Value input) { return result_[input].type != ElementType::f32; };
    return !needs_range && std::ranges::any_of(node.inputs, is_half) ? precision_
                                                                     : ElementType::f32;
  }

  int padded(int channels, int groups) const {
    const bool pads = precision_ != ElementType::f32 && groups == 1;
    return pads ? round_up(channels, half_channel_multiple) : channels;
  }

  /// The value in the convolutions' type, with zeros after it up to this many samples and channels.
  /// A kernel converts constants itself.
  Value operand(Value value, int samples, int channels) {
    const Shape from = shape(value);
    const Shape to = Shape::checked(samples, channels, from.h, from.w);
    const ElementType type = result_[value].is_constant ? ElementType::f32 : precision_;
    if (to == from && result_[value].type == type) return value;
    const auto [found, is_new] = operands_.try_emplace({value, samples, channels});
    if (is_new) {
      found->second =
          to == from ? add(graph::Affine{}, {value}, type) : add(graph::Pad{to}, {value}, type);
    }
    return found->second;
  }
  Value image(Value value, int groups) {
    return operand(value, shape(value).n, padded(shape(value).c, groups));
  }
  Value weights(Value value, int groups) {
    return operand(value, padded(shape(value).n, groups), padded(shape(value).c, groups));
  }

  /// Adds the op on padded operands, and returns the part of its result that is wanted.
  Value trimmed(const Node& node) {
    const Value whole = add(node.op, node.inputs, precision_);
    return shape(whole) == node.shape ? whole : add(graph::Slice{node.shape}, {whole}, precision_);
  }

  Value convolution(Node& node) {
    using Op = graph::Convolution;
    const int groups = node.as<Op>()->groups;
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      Value& value = node.inputs[input];
      value = input == Op::weights ? weights(value, groups) : image(value, groups);
    }
    return trimmed(node);
  }

  Value transposed_convolution(Node& node) {
    using Op = graph::TransposedConvolution;
    Op& op = std::get<Op>(node.op);
    op.shape.c = padded(op.shape.c, op.groups);
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      Value& value = node.inputs[input];
      value = input == Op::weights ? weights(value, op.groups) : image(value, op.groups);
    }
    return trimmed(node);
  }

  Value filter_gradient(Node& node) {
    for (Value& value : node.inputs) value = image(value, node.as<graph::FilterGradient>()->groups);
    return trimmed(node);
  }

  const graph::Graph& source_;
  ElementType precision_;
  graph::Graph result_;
  std::vector<Value> renamed_;
  std::map<std::tuple<Value, int, int>, Value> operands_;
  int layer_ = -1;
};

}  // namespace

graph::Graph prepare_for_device(const graph::Graph& graph, ElementType precision) {
  return Preparer(expand_attention(graph), precision).run();
}

}  // namespace gloam::backends::cuda
