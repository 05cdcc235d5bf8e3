#pragma once

#include <span>
#include <vector>

#include "core/base/tensor.h"
#include "core/graph/ops.h"

namespace gloam::graph {

/// A node's index in its graph, which also names the one tensor that it produces.
using Value = int;

struct Node {
  Op op;
  std::vector<Value> inputs;
  Shape shape;
  /// The part of the user's model that the node came from, for profiles and messages.
  int layer = -1;
  /// Whether the value is the same in every run, and so is worked out while planning.
  bool is_constant = false;
  ElementType type = ElementType::f32;

  template <class SomeOp>
  const SomeOp* as() const {
    return std::get_if<SomeOp>(&op);
  }
};

/// Ops in an order in which they can run. A graph holds shapes and no data, so it can be built,
/// optimised and measured without the weights or the memory to run it.
class Graph {
 public:
  /// Throws Error if the op cannot take these inputs.
  Value add(Op op, std::vector<Value> inputs = {}, int layer = -1,
            ElementType type = ElementType::f32);

  const Node& operator[](Value value) const { return nodes_[value]; }
  int size() const { return static_cast<int>(nodes_.size()); }

  std::vector<Shape> shapes_of(std::span<const Value> values) const;

  /// The Input nodes, in the order in which they were added.
  std::span<const Value> inputs() const { return inputs_; }
  std::span<const Value> outputs() const { return outputs_; }
  void set_outputs(std::vector<Value> outputs) { outputs_ = std::move(outputs); }

 private:
  std::vector<Node> nodes_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
};

/// Twice the multiply-adds of attention, a convolution or one of its gradients, done directly.
/// Other ops count as 0.
double flops(const Graph& graph, Value value);

}  // namespace gloam::graph
