#include "core/graph/graph.h"

#include <algorithm>

namespace gloam::graph {

Value Graph::add(Op op, std::vector<Value> inputs, int layer, ElementType type) {
  const std::vector<Shape> shapes = shapes_of(inputs);
  const Shape shape = std::visit([&](const auto& typed) { return typed.output_shape(shapes); }, op);
  Node node{std::move(op), std::move(inputs), shape, layer, false, type};
  node.is_constant =
      !node.as<Input>() && !node.as<Variable>() && !node.as<State>() &&
      std::ranges::all_of(node.inputs, [&](Value input) { return nodes_[input].is_constant; });
  if (node.as<Input>()) inputs_.push_back(size());
  nodes_.push_back(std::move(node));
  return size() - 1;
}

std::vector<Shape> Graph::shapes_of(std::span<const Value> values) const {
  std::vector<Shape> shapes;
  for (const Value value : values) shapes.push_back(nodes_[value].shape);
  return shapes;
}

double flops(const Graph& graph, Value value) {
  const Node& node = graph[value];
  const auto count = [](const Shape& outputs, const Shape& weights) {
    return 2.0 * static_cast<double>(outputs.size()) * weights.sample_size();
  };
  const auto input = [&](int index) { return graph[node.inputs[index]].shape; };
  if (node.as<Convolution>()) return count(node.shape, input(Convolution::weights));
  if (node.as<FilterGradient>()) return count(input(FilterGradient::dy), node.shape);
  if (const auto* const op = node.as<Attention>()) {
    const Shape x = input(0);
    return 2.0 * x.pixels() * op->area_pixels(x) * (x.c - op->heads * op->key_channels);
  }
  if (!node.as<TransposedConvolution>()) return 0;
  return count(input(TransposedConvolution::x), input(TransposedConvolution::weights));
}

}  // namespace gloam::graph
