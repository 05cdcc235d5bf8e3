#include "graph/passes.h"

#include <optional>

namespace gloam::graph {
namespace {

/// Copies a graph node by node, and lets a pass put something else in a node's place. A node that
/// is absorbed into a later one is simply left without readers, for `prune` to drop.
class Rewriter {
 public:
  explicit Rewriter(const Graph& source) : source_(source), readers_(source.size()) {
    for (Value value = 0; value < source.size(); ++value) {
      for (const Value input : source[value].inputs) ++readers_[input];
    }
    for (const Value output : source.outputs()) ++readers_[output];
  }

  /// `replace(value, node)` returns the value that stands for the node, or nothing to keep it.
  template <class Replace>
  Graph run(Replace replace) {
    for (Value value = 0; value < source_.size(); ++value) {
      const Node& node = source_[value];
      const std::optional<Value> replacement = replace(value, node);
      renamed_.push_back(replacement ? *replacement
                                     : add(node.op, renamed(node.inputs), node.layer));
    }
    result_.set_outputs(renamed(source_.outputs()));
    return std::move(result_);
  }

  Value add(Op op, std::vector<Value> inputs, int layer) {
    return result_.add(std::move(op), std::move(inputs), layer);
  }

  /// What values of the source are called in the result.
  std::vector<Value> renamed(std::span<const Value> values) const {
    std::vector<Value> result;
    for (const Value value : values) result.push_back(renamed_[value]);
    return result;
  }

  /// A copy of the convolution that now produces `value`, if only one node reads that.
  std::optional<Node> absorbable_convolution(Value value) const {
    const Node& node = result_[renamed_[value]];
    if (readers_[value] != 1 || !node.as<Convolution>()) return std::nullopt;
    return node;
  }

 private:
  const Graph& source_;
  std::vector<int> readers_;
  std::vector<Value> renamed_;
  Graph result_;
};

bool has_residual(const Node& convolution) {
  return convolution.inputs.size() > Convolution::residual;
}

std::optional<Value> fold_batch_norm(Rewriter& rewriter, const Node& node) {
  const auto* const norm = node.as<BatchNorm>();
  if (!norm) return std::nullopt;
  std::optional<Node> producer = rewriter.absorbable_convolution(node.inputs[BatchNorm::x]);
  if (!producer || has_residual(*producer) ||
      producer->as<Convolution>()->activation != Activation::linear) {
    return std::nullopt;
  }

  std::vector<Value> operands = rewriter.renamed(node.inputs);
  Value& weights = producer->inputs[Convolution::weights];
  Value& bias = producer->inputs[Convolution::bias];
  weights = rewriter.add(FoldBatchNorm{norm->epsilon},
                         {weights, operands[BatchNorm::scale], operands[BatchNorm::variance]},
                         node.layer);
  // The new bias is what the batch norm makes of the old one.
  operands[BatchNorm::x] = bias;
  bias = rewriter.add(*norm, operands, node.layer);
  return rewriter.add(producer->op, producer->inputs, producer->layer);
}

std::optional<Value> fuse_activation(Rewriter& rewriter, const Node& node) {
  std::optional<Node> producer = rewriter.absorbable_convolution(node.inputs[0]);
  if (!producer) return std::nullopt;
  auto& convolution = std::get<Convolution>(producer->op);
  Activation& last =
      has_residual(*producer) ? convolution.final_activation : convolution.activation;
  if (last != Activation::linear) return std::nullopt;
  last = node.as<Activate>()->activation;
  return rewriter.add(convolution, producer->inputs, producer->layer);
}

std::optional<Value> fuse_residual(Rewriter& rewriter, const Graph& graph, const Node& node) {
  if (node.as<Arithmetic>()->kind != Arithmetic::Kind::add) return std::nullopt;
  for (const Value input : node.inputs) {
    if (graph[input].shape != node.shape || graph[input].is_constant) return std::nullopt;
  }
  for (const int side : {0, 1}) {
    std::optional<Node> producer = rewriter.absorbable_convolution(node.inputs[side]);
    if (!producer || has_residual(*producer)) continue;
    producer->inputs.push_back(rewriter.renamed(node.inputs)[1 - side]);
    return rewriter.add(producer->op, producer->inputs, producer->layer);
  }
  return std::nullopt;
}

}  // namespace

Graph prune(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  for (const Value input : graph.inputs()) needed[input] = true;
  for (const Value output : graph.outputs()) needed[output] = true;
  for (Value value = graph.size() - 1; value >= 0; --value) {
    if (!needed[value]) continue;
    for (const Value input : graph[value].inputs) needed[input] = true;
  }
  constexpr Value dropped = -1;
  return Rewriter(graph).run([&](Value value, const Node&) {
    return needed[value] ? std::nullopt : std::optional(dropped);
  });
}

Graph fold_batch_norms(const Graph& graph) {
  Rewriter rewriter(graph);
  return prune(
      rewriter.run([&](Value, const Node& node) { return fold_batch_norm(rewriter, node); }));
}

Graph fuse_convolutions(const Graph& graph) {
  Rewriter rewriter(graph);
  return prune(rewriter.run([&](Value, const Node& node) -> std::optional<Value> {
    if (node.as<Activate>()) return fuse_activation(rewriter, node);
    if (node.as<Arithmetic>()) return fuse_residual(rewriter, graph, node);
    return std::nullopt;
  }));
}

Graph optimize(const Graph& graph) {
  // Pruning comes first, because a reader that is not needed would prevent a fusion.
  return fuse_convolutions(fold_batch_norms(prune(graph)));
}

}  // namespace gloam::graph
