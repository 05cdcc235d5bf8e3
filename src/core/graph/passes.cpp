#include "core/graph/passes.h"

#include <algorithm>
#include <array>
#include <optional>

namespace gloam::graph {
namespace {

/// Constants are worked out by the plain kernels, so more would make a model slow to load.
constexpr std::int64_t most_multiply_adds_for_merging = 1 << 23;

bool has_residual(const Node& convolution) {
  return convolution.inputs.size() > Convolution::residual;
}

std::optional<Value> fold_batch_norm(Rewriter& rewriter, const Node& node) {
  const auto* const norm = node.as<BatchNorm>();
  if (!norm || norm->activation != Activation::linear) return std::nullopt;
  std::optional<Node> producer = rewriter.absorbable<Convolution>(node.inputs[BatchNorm::x]);
  if (!producer || has_residual(*producer) ||
      producer->as<Convolution>()->activation != Activation::linear) {
    return std::nullopt;
  }

  std::vector<Value> operands = rewriter.renamed(node.inputs);
  const auto is_constant = [&](Value value) { return rewriter.result()[value].is_constant; };
  if (!std::all_of(operands.begin() + 1, operands.end(), is_constant)) return std::nullopt;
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
  std::optional<Node> producer = rewriter.absorbable<Convolution>(node.inputs[0]);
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
    std::optional<Node> producer = rewriter.absorbable<Convolution>(node.inputs[side]);
    if (producer && has_residual(*producer)) continue;
    if (!producer) {
      producer = rewriter.absorbable<TransposedConvolution>(node.inputs[side]);
      if (!producer || producer->inputs.size() > TransposedConvolution::residual) continue;
    }
    producer->inputs.push_back(rewriter.renamed(node.inputs)[1 - side]);
    return rewriter.add(producer->op, producer->inputs, producer->layer);
  }
  return std::nullopt;
}

/// W₂ (W₁ x + b₁) + b₂ = (W₂ W₁) x + (W₂ b₁ + b₂), where W₂ is 1×1.
std::optional<Value> merge_linear_convolution(Rewriter& rewriter, const Node& node) {
  const auto* const second = node.as<Convolution>();
  if (!second || second->window != Window{} || second->groups > 1 || second->is_binary) {
    return std::nullopt;
  }
  const std::optional<Node> producer =
      rewriter.absorbable<Convolution>(node.inputs[Convolution::x]);
  if (!producer || has_residual(*producer)) return std::nullopt;
  const Convolution& first = *producer->as<Convolution>();
  if (first.activation != Activation::linear || first.groups > 1 || first.is_binary) {
    return std::nullopt;
  }

  std::vector<Value> inputs = rewriter.renamed(node.inputs);
  Value& weights = inputs[Convolution::weights];
  Value& bias = inputs[Convolution::bias];
  const Value first_weights = producer->inputs[Convolution::weights];
  const Value first_bias = producer->inputs[Convolution::bias];
  const auto is_constant = [&](Value value) { return rewriter.result()[value].is_constant; };
  if (!std::ranges::all_of(std::array{weights, bias, first_weights, first_bias}, is_constant)) {
    return std::nullopt;
  }
  Shape filters = rewriter.result()[first_weights].shape;
  const std::int64_t apart = filters.size() + rewriter.result()[weights].shape.size();
  const std::int64_t cost_of_merging = filters.size() * node.shape.c;
  filters.n = node.shape.c;
  if (filters.size() >= apart || cost_of_merging > most_multiply_adds_for_merging) {
    return std::nullopt;
  }

  bias = rewriter.add(Convolution{}, {first_bias, weights, bias}, node.layer);
  const Window whole{{.size = filters.h}, {.size = filters.w}};
  weights =
      rewriter.add(TransposedConvolution{whole, 1, filters}, {weights, first_weights}, node.layer);
  inputs[Convolution::x] = producer->inputs[Convolution::x];
  Convolution merged = *second;
  merged.window = first.window;
  return rewriter.add(merged, inputs, node.layer);
}

/// W [upsample(a), b] = upsample(W₁ a) + W₂ b, where W is 1×1.
std::optional<Value> convolve_before_upsampling(Rewriter& rewriter, const Node& node) {
  const auto* const op = node.as<Convolution>();
  if (!op || op->window != Window{} || op->groups > 1 || op->is_binary || has_residual(node)) {
    return std::nullopt;
  }
  const Graph& graph = rewriter.result();
  const std::vector<Value> inputs = rewriter.renamed(node.inputs);
  const Node join = graph[inputs[Convolution::x]];
  if (!join.as<Concat>() || join.as<Concat>()->axis != Concat::Axis::channels ||
      join.inputs.size() != 2 || !graph[inputs[Convolution::weights]].is_constant) {
    return std::nullopt;
  }
  const auto is_worth_it = [&](int part) {
    // The addition costs about as much as this many channels of the product.
    constexpr int least_channels = 32;
    const Node& input = graph[join.inputs[part]];
    return input.as<Upsample>() && input.shape.c >= least_channels;
  };
  const int side = is_worth_it(0) ? 0 : 1;
  if (!is_worth_it(side)) return std::nullopt;
  const Node upsample = graph[join.inputs[side]];

  const auto weights_for = [&](int part) {
    const Slice columns{{node.shape.c, graph[join.inputs[part]].shape.c},
                        {part == 0 ? 0 : graph[join.inputs[0]].shape.c}};
    return rewriter.add(columns, {inputs[Convolution::weights]}, node.layer);
  };
  const Value zeros = rewriter.add(Constant{{.c = node.shape.c}, {0}}, {}, node.layer);
  const Value small =
      rewriter.add(Convolution{}, {upsample.inputs[0], weights_for(side), zeros}, node.layer);
  const Value enlarged = rewriter.add(upsample.op, {small}, upsample.layer);
  return rewriter.add(
      Convolution{.final_activation = op->activation},
      {join.inputs[1 - side], weights_for(1 - side), inputs[Convolution::bias], enlarged},
      node.layer);
}

}  // namespace

Rewriter::Rewriter(const Graph& source) : source_(source), readers_(source.size()) {
  for (Value value = 0; value < source.size(); ++value) {
    for (const Value input : source[value].inputs) ++readers_[input];
  }
  for (const Value output : source.outputs()) ++readers_[output];
}

std::vector<Value> Rewriter::renamed(std::span<const Value> values) const {
  std::vector<Value> result;
  for (const Value value : values) result.push_back(renamed_[value]);
  return result;
}

Graph prune(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  for (const Value input : graph.inputs()) needed[input] = true;
  for (const Value output : graph.outputs()) needed[output] = true;
  for (Value value = graph.size() - 1; value >= 0; --value) {
    if (graph[value].as<Accumulate>()) needed[value] = true;
    if (!needed[value]) continue;
    for (const Value input : graph[value].inputs) needed[input] = true;
  }
  constexpr Value dropped = -1;
  return Rewriter(graph).run([&](Value value, const Node&) {
    return needed[value] ? std::nullopt : std::optional(dropped);
  });
}

Graph drop_detaches(const Graph& graph) {
  Rewriter rewriter(graph);
  return rewriter.run([&](Value, const Node& node) {
    return node.as<Detach>() ? std::optional(rewriter.renamed(node.inputs[0])) : std::nullopt;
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

Graph merge_linear_convolutions(const Graph& graph) {
  Rewriter rewriter(graph);
  return prune(rewriter.run(
      [&](Value, const Node& node) { return merge_linear_convolution(rewriter, node); }));
}

Graph defer_upsampling(const Graph& graph) {
  Rewriter rewriter(graph);
  return prune(rewriter.run(
      [&](Value, const Node& node) { return convolve_before_upsampling(rewriter, node); }));
}

Graph optimize(const Graph& graph) {
  // Pruning comes first, because a reader that is not needed would prevent a fusion.
  return defer_upsampling(
      merge_linear_convolutions(fuse_convolutions(fold_batch_norms(prune(drop_detaches(graph))))));
}

Graph fuse_batch_norms(const Graph& graph) {
  Rewriter rewriter(graph);
  return prune(rewriter.run([&](Value, const Node& node) -> std::optional<Value> {
    if (!node.as<Activate>()) return std::nullopt;
    std::optional<Node> producer = rewriter.absorbable<BatchNorm>(node.inputs[0]);
    if (!producer) return std::nullopt;
    auto& norm = std::get<BatchNorm>(producer->op);
    if (norm.activation != Activation::linear) return std::nullopt;
    norm.activation = node.as<Activate>()->activation;
    return rewriter.add(norm, producer->inputs, producer->layer);
  }));
}

Value add_attention_steps(const Attention& op, Value x, const Shape& shape,
                          const std::function<Value(Op, std::vector<Value>)>& add) {
  const int keys = op.key_channels;
  const int values = op.value_channels(shape);
  const int pixels = op.area_pixels(shape);
  const int groups = shape.n * op.areas * op.heads;
  const int channels = shape.c / op.heads;
  const Value grouped = add(Permute{{shape.n, op.heads, channels, op.areas, pixels},
                                    {0, 3, 1, 2, 4},
                                    {groups, channels, 1, pixels}},
                            {x});
  const auto part = [&](int first, int count, std::vector<int> order, const Shape& to) {
    const Value cut = add(Slice{{groups, count, 1, pixels}, {first}}, {grouped});
    return add(Permute{{groups, count, pixels}, std::move(order), to}, {cut});
  };
  const auto product = [&](Value input, Value weights, int filters) {
    return add(Convolution{.groups = groups},
               {input, weights, add(Constant{{.c = groups * filters}, {0}}, {})});
  };
  const Value queries = part(0, keys, {0, 1, 2}, {1, groups * keys, 1, pixels});
  const Value scores =
      product(queries, part(keys, keys, {0, 2, 1}, {groups * pixels, keys}), pixels);
  const Value shares = add(Softmax{std::vector(groups, pixels), op.temperature()}, {scores});
  const Value sums =
      product(shares, part(2 * keys, values, {0, 1, 2}, {groups * values, pixels}), values);
  return add(Permute{{shape.n, op.areas, op.heads, values, pixels},
                     {0, 2, 3, 1, 4},
                     {shape.n, op.heads * values, shape.h, shape.w}},
             {sums});
}

Graph expand_attention(const Graph& graph) {
  Rewriter rewriter(graph);
  return rewriter.run([&](Value, const Node& node) -> std::optional<Value> {
    const auto* const op = node.as<Attention>();
    if (!op) return std::nullopt;
    return add_attention_steps(*op, rewriter.renamed(node.inputs[0]), graph[node.inputs[0]].shape,
                               [&](Op step, std::vector<Value> inputs) {
                                 return rewriter.add(std::move(step), std::move(inputs),
                                                     node.layer);
                               });
  });
}

}  // namespace gloam::graph
