#include "runtime/step_compiler.h"

#include <algorithm>

#include "backends/reference/evaluate.h"

namespace gloam::runtime {

using graph::Value;

Evaluated evaluate_constant(const graph::Graph& graph, Value value,
                            std::span<const float> parameters) {
  const graph::Node& node = graph[value];
  const Layout layout = Layout::planar(node.shape);
  if (const auto* const parameter = node.as<graph::Parameter>()) {
    return {{layout, parameters.subspan(parameter->offset, node.shape.size()).data()}};
  }
  std::vector<Evaluated> inputs;
  std::vector<ConstView> views;
  views.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    views.push_back(inputs.emplace_back(evaluate_constant(graph, input, parameters)).view);
  }
  Buffer storage(node.shape.size());
  const View result{layout, storage.data()};
  backends::reference::evaluate<float>(node.op, views, result);
  return {result, std::move(storage)};
}

CompiledOp StepCompiler::compile(const graph::Op& op, std::span<const Value> inputs,
                                 std::span<const Layout> layouts,
                                 backends::Signature signature) const {
  std::vector<Evaluated> operands;
  std::vector<ConstView> views;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    operands.push_back(graph[inputs[i]].is_constant
                           ? evaluate_constant(graph, inputs[i], parameters)
                           : Evaluated{{layouts[i]}});
    views.push_back(operands.back().view);
  }
  signature.inputs = views;

  CompiledOp compiled{backend.compile(op, signature)};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    std::optional<ConstantOperand>& constant = compiled.constants.emplace_back();
    if (!graph[inputs[i]].is_constant) continue;
    constant = {views[i]};
    if (compiled.kernel->has_packed(i)) continue;
    constant->data = Buffer(views[i].shape.size());
    std::copy_n(views[i].data, constant->data.size(), constant->data.data());
  }
  return compiled;
}

}  // namespace gloam::runtime
