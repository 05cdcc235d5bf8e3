#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/graph/graph.h"

namespace gloam::graph {

/// Copies a graph node by node, and lets a pass put something else in a node's place. A node that
/// is absorbed into a later one is simply left without readers, for `prune` to drop.
class Rewriter {
 public:
  explicit Rewriter(const Graph& source);

  /// `replace(value, node)` returns the value that stands for the node, or nothing to keep it.
  template <class Replace>
  Graph run(Replace replace) {
    for (Value value = 0; value < source_.size(); ++value) {
      const Node& node = source_[value];
      const std::optional<Value> replacement = replace(value, node);
      renamed_.push_back(replacement ? *replacement
                                     : add(node.op, renamed(node.inputs), node.layer, node.type));
    }
    result_.set_outputs(renamed(source_.outputs()));
    return std::move(result_);
  }

  Value add(Op op, std::vector<Value> inputs, int layer, ElementType type = ElementType::f32) {
    return result_.add(std::move(op), std::move(inputs), layer, type);
  }

  const Graph& result() const { return result_; }

  /// What values of the source are called in the result.
  Value renamed(Value value) const { return renamed_[value]; }
  std::vector<Value> renamed(std::span<const Value> values) const;

  /// A copy of the node that now produces `value`, if it is a `SomeOp` that only one node reads.
  template <class SomeOp>
  std::optional<Node> absorbable(Value value) const {
    const Node& node = result_[renamed_[value]];
    if (readers_[value] != 1 || !node.as<SomeOp>()) return std::nullopt;
    return node;
  }

 private:
  const Graph& source_;
  std::vector<int> readers_;
  std::vector<Value> renamed_;
  Graph result_;
};

/// Each pass returns a new graph with the same inputs and outputs, in the same order.

/// Drops the nodes that no output and no Accumulate depends on.
Graph prune(const Graph& graph);

/// Lets the readers of each Detach read its input, which is right once the gradients are made.
Graph drop_detaches(const Graph& graph);

/// Moves a batch norm with constant statistics into the weights and bias of the convolution before
/// it.
Graph fold_batch_norms(const Graph& graph);

/// Moves the activation, the addition of a shortcut and the activation after that into the
/// convolution before them, which then stores its result once. A transposed one takes the addition.
Graph fuse_convolutions(const Graph& graph);

/// Makes one convolution of a linear one and the 1×1 that follows it, if that is less work.
Graph merge_linear_convolutions(const Graph& graph);

/// Where a 1×1 convolution reads an upsampled tensor joined to another, works out the first one's
/// share before the upsampling, on a quarter of the pixels.
Graph defer_upsampling(const Graph& graph);

/// All of the above.
Graph optimize(const Graph& graph);

/// Moves an activation into the batch norm before it. This comes before the gradients are made,
/// which then need only the batch norm's input.
Graph fuse_batch_norms(const Graph& graph);

/// Adds Attention as two grouped convolutions, whose weights are the keys and the values, with a
/// softmax between them. These have gradients and kernels on every device, but keep every score.
Value add_attention_steps(const Attention& op, Value x, const Shape& shape,
                          const std::function<Value(Op, std::vector<Value>)>& add);

/// Does that for each Attention.
Graph expand_attention(const Graph& graph);

}  // namespace gloam::graph
