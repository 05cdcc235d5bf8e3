#include "graph/graph.h"

namespace gloam::graph {

Value Graph::add(Op op, std::vector<Value> inputs, int layer) {
  const bool is_input = std::holds_alternative<Input>(op);
  bool is_constant = !is_input;
  std::vector<Shape> shapes;
  for (const Value input : inputs) {
    shapes.push_back(nodes_[input].shape);
    is_constant = is_constant && nodes_[input].is_constant;
  }
  const Shape shape = std::visit([&](const auto& typed) { return typed.output_shape(shapes); }, op);
  if (is_input) inputs_.push_back(size());
  nodes_.push_back({std::move(op), std::move(inputs), shape, layer, is_constant});
  return size() - 1;
}

double flops(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (!node.as<Convolution>()) return 0;
  const Shape& weights = graph[node.inputs[Convolution::weights]].shape;
  return 2.0 * static_cast<double>(node.shape.size()) * weights.sample_size();
}

}  // namespace gloam::graph
