#include "runtime/plan.h"

#include <algorithm>
#include <numeric>

#include "backends/reference/evaluate.h"
#include "base/system.h"
#include "graph/passes.h"

namespace gloam::runtime {
namespace {

using graph::Placement;
using graph::Value;

/// The value of a constant node: a view of the parameters, or of `storage`.
struct Evaluated {
  ConstView view;
  Buffer storage;
};

/// Constants are worked out when a kernel asks for them and dropped once it has packed them, so
/// that the folded weights of only one layer exist at a time.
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

class Planner {
 public:
  Planner(const graph::Graph& graph, std::span<const float> parameters,
          const backends::Backend& backend, int threads)
      : graph_(graph), parameters_(parameters), backend_(backend), memory_(plan_memory(graph)) {
    plan_.threads = threads;
    plan_.device = backend.device();
    plan_.arena_floats = memory_.arena_floats;
  }

  Plan build() && {
    if (!plan_.device) {
      require_memory((memory_.arena_floats + std::ssize(parameters_)) * std::int64_t{sizeof(float)},
                     "running the network");
    }
    std::vector<int> stages;
    for (Value value = 0; value < graph_.size(); ++value) {
      schedule(value);
      stages.push_back(stage_);
    }
    const auto terminal = [&](Value value) { return Terminal{place_of(value), stages[value]}; };
    std::ranges::transform(graph_.inputs(), std::back_inserter(plan_.inputs), terminal);
    std::ranges::transform(graph_.outputs(), std::back_inserter(plan_.outputs), terminal);
    plan_.stages = stage_ + 1;
    return std::move(plan_);
  }

 private:
  const Placement& place_of(Value value) const { return memory_.placements[value]; }

  void schedule(Value value) {
    const graph::Node& node = graph_[value];
    if (const auto* const input = node.as<graph::Input>()) {
      stage_ = std::max(stage_, input->stage);
    } else if (node.as<graph::State>()) {
      plan_.states.push_back(place_of(value));
    } else if (node.is_constant) {
      if (std::ranges::count(graph_.outputs(), value) == 0) return;
      add_step(graph::Slice{node.shape}, {&value, 1}, place_of(value), value);
    } else if (node.as<graph::Concat>()) {
      copy_stray_parts(value);
    } else if (!node.as<graph::Variable>() && !is_view(graph_, value)) {
      add_step(node.op, node.inputs, place_of(value), value);
    }
  }

  /// Most parts of a concatenation were written in place. The others are copied, as whole slices.
  void copy_stray_parts(Value concat) {
    const std::vector<Value>& parts = graph_[concat].inputs;
    const std::vector<Shape> shapes = graph_.shapes_of(parts);
    const std::vector<graph::Lattice> places = graph_[concat].as<graph::Concat>()->places(shapes);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Placement destination = place_of(concat).part(places[i], shapes[i]);
      if (graph_[parts[i]].is_constant || place_of(parts[i]) != destination) {
        add_step(graph::Slice{shapes[i]}, {&parts[i], 1}, destination, concat);
      }
    }
  }

  void add_step(const graph::Op& op, std::span<const Value> inputs, const Placement& output,
                Value origin) {
    std::vector<Evaluated> operands;
    std::vector<ConstView> views;
    std::int64_t alignment = std::gcd(16, output.offset * bytes_of(output.layout.type));
    for (const Value input : inputs) {
      if (!graph_[input].is_constant) {
        alignment = std::gcd(alignment, place_of(input).offset * bytes_of(graph_[input].type));
      }
      operands.push_back(graph_[input].is_constant ? evaluate_constant(graph_, input, parameters_)
                                                   : Evaluated{{place_of(input).layout}});
      views.push_back(operands.back().view);
    }

    Step step{.kernel = backend_.compile(
                  op, {views, output.layout, plan_.threads, static_cast<int>(alignment)}),
              .output = output,
              .layer = graph_[origin].layer,
              .stage = stage_,
              .flops = flops(graph_, origin)};
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (!graph_[inputs[i]].is_constant) {
        step.inputs.emplace_back(place_of(inputs[i]));
        continue;
      }
      ConstantOperand constant{views[i]};
      if (!step.kernel->has_packed(i)) {
        constant.data = Buffer(views[i].shape.size());
        std::copy_n(views[i].data, constant.data.size(), constant.data.data());
      }
      step.inputs.emplace_back(std::move(constant));
    }
    plan_.scratch_floats = std::max(plan_.scratch_floats, step.kernel->scratch_floats());
    plan_.workspace_floats = std::max(plan_.workspace_floats, step.kernel->workspace_floats());
    plan_.steps.push_back(std::move(step));
  }

  const graph::Graph& graph_;
  std::span<const float> parameters_;
  const backends::Backend& backend_;
  graph::MemoryPlan memory_;
  Plan plan_;
  int stage_ = 0;
};

}  // namespace

std::shared_ptr<const Plan> make_plan(const graph::Graph& graph, std::span<const float> parameters,
                                      const backends::Backend& backend, int threads) {
  const graph::Graph optimized = backend.prepare(optimize(graph));
  return std::make_shared<const Plan>(Planner(optimized, parameters, backend, threads).build());
}

}  // namespace gloam::runtime
