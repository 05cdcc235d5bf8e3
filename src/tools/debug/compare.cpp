// Compares two ways to run a network: on two back ends, or at once and frame by frame.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/runtime/runner.h"
#include "tools/debug/test_network.h"

namespace gloam::debug {
namespace {

using graph::Value;
using Of = Difference::Of;

/// Runs a test network with no layer reading another: each reads a new input instead, which holds
/// the expected output, and in training each output is seeded with the expected δ.
PassResult run_each_alone(TestNetwork test, const PassResult& expected, const Target& target) {
  const graph::Graph& whole = test.network.graph;
  const std::vector<Value> outputs = layer_outputs(test.network);
  graph::Graph cut;
  std::vector<Value> made;  // by value of the whole
  std::vector<Value> read;  // by other layers
  std::vector<Value> given;
  for (Value value = 0; value < whole.size(); ++value) {
    const graph::Node& node = whole[value];
    std::vector<Value> inputs = node.inputs;
    for (Value& input : inputs) {
      input = whole[input].layer == node.layer ? made[input] : read[input];
    }
    made.push_back(cut.add(node.op, inputs, node.layer));
    read.push_back(made.back());
    if (node.layer < 0 || outputs[node.layer] != value) continue;
    read.back() = cut.add(graph::Input{node.shape}, {}, node.layer);
    test.given_inputs.push_back(expected.values[node.layer]);
    if (!test.is_training()) continue;
    given.push_back(made.back());
    test.given_deltas.push_back(expected.deltas[node.layer]);
  }

  std::vector<Value> observed = outputs;
  std::vector<Value> probed = outputs;
  for (Value& value : observed) value = made[value];
  for (Value& value : probed) value = read[value];
  for (Value& value : test.seeded) value = read[value];
  test.seeded.insert(test.seeded.end(), given.begin(), given.end());
  test.losses.clear();
  test.network.graph = std::move(cut);
  return test.is_training() ? run_training(test, observed, probed, target)
                            : run_forward(test, observed, target);
}

TestNetwork with_parameters_perturbed(TestNetwork test, double share) {
  const std::vector<float> draws = noise(std::ssize(test.parameters), test.seed + 1, 0);
  for (std::size_t i = 0; i < draws.size(); ++i) test.parameters[i] *= 1 + share * draws[i];
  return test;
}

class Comparison {
 public:
  Comparison(const TestNetwork& test, const Target& trusted, const Tolerances& tolerances)
      : network_(test.network),
        tolerances_(tolerances),
        outputs_(layer_outputs(network_)),
        forward_(test.is_training() ? Of::training : Of::inference) {
    // What the network is run for comes after the layers.
    std::vector<Value> observed = outputs_;
    std::ranges::copy(network_.graph.outputs(), std::back_inserter(observed));
    expected_ = test.is_training() ? run_training(test, observed, outputs_, trusted)
                                   : run_forward(test, observed, trusted);
  }

  std::vector<Difference> layer_by_layer(const TestNetwork& test, const Target& target) const {
    const PassResult found = run_each_alone(test, expected_, target);
    std::vector<Difference> differences;
    for (int layer = 0; layer < std::ssize(outputs_); ++layer) {
      differences.push_back(
          {forward_, layer, "output",
           relative_error(found.values[layer].values, expected_.values[layer].values)});
      if (!test.is_training()) continue;
      differences.push_back(
          {Of::delta, layer, "output",
           relative_error(found.deltas[layer].values, expected_.deltas[layer].values)});
    }
    return completed(std::move(differences), found, false);
  }

  std::vector<Difference> as_a_whole(const TestNetwork& test, const Target& target) const {
    const std::span<const Value> results = network_.graph.outputs();
    const PassResult found = test.is_training() ? run_training(test, results, {}, target)
                                                : run_forward(test, results, target);
    std::vector<Difference> differences;
    differences.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      differences.push_back(
          {forward_, std::max(network_.graph[results[i]].layer, 0), "output",
           relative_error(found.values[i].values, expected_.values[outputs_.size() + i].values)});
    }
    return completed(std::move(differences), found, true);
  }

 private:
  /// Adds the arrays' differences and the tolerances, and puts all in order.
  std::vector<Difference> completed(std::vector<Difference> differences, const PassResult& found,
                                    bool is_whole) const {
    for (const ParameterArray& array : network_.parameters) {
      if (found.arrays.empty()) break;
      // An array's δ can cancel to nothing but rounding, as a bias's does before a batch norm. So
      // its error is relative to a share of the δ from which it was summed, if that is more.
      const double least_norm =
          array.is_learned() ? 0.01 * norm(expected_.deltas[array.layer].values) : 0;
      differences.push_back({array.is_learned() ? Of::gradient : Of::training, array.layer,
                             name_of(array),
                             relative_error(found.of(array), expected_.of(array), least_norm)});
    }
    for (Difference& difference : differences) {
      difference.is_whole = is_whole;
      difference.allowed = difference.is_backward() ? tolerances_.backward : tolerances_.forward;
    }
    std::ranges::stable_sort(differences, {}, [](const Difference& difference) {
      const bool is_backward = difference.is_backward();
      return std::tuple(is_backward, is_backward ? -difference.layer : difference.layer);
    });
    return differences;
  }

  const Network& network_;
  Tolerances tolerances_;
  std::vector<Value> outputs_;
  Of forward_;
  PassResult expected_;
};

/// Allows each difference twice the largest of the noise in its direction.
void allow_for(std::span<const Difference> noise, std::span<Difference> differences) {
  for (const bool is_backward : {false, true}) {
    double largest = 0;
    for (const Difference& each : noise) {
      if (each.is_backward() == is_backward && std::isfinite(each.error)) {
        largest = std::max(largest, each.error);
      }
    }
    for (Difference& each : differences) {
      if (each.is_backward() == is_backward) each.allowed = std::max(each.allowed, 2 * largest);
    }
  }
}

}  // namespace

std::vector<Difference> compare_backends(const TestNetwork& test, const Target& tested,
                                         const Target& trusted, const Tolerances& tolerances) {
  const Comparison comparison(test, trusted, tolerances);
  std::vector<Difference> differences = comparison.layer_by_layer(test, tested);
  std::vector<Difference> whole = comparison.as_a_whole(test, tested);
  if (!std::ranges::all_of(whole, &Difference::passes)) {
    allow_for(
        comparison.as_a_whole(with_parameters_perturbed(test, tolerances.forward / 10), trusted),
        whole);
  }
  differences.insert(differences.end(), whole.begin(), whole.end());
  return differences;
}

std::vector<Difference> compare_streaming(const TestNetwork& whole, const Network& frame,
                                          const Target& target, double tolerance) {
  graph::Graph graph = frame.graph;
  graph.set_outputs(layer_outputs(frame));
  runtime::Runner runner(
      runtime::make_plan(graph, whole.parameters, target.backend, target.threads));
  std::vector<engine::NpyArray> streamed(frame.layers.size());
  const std::size_t floats = frame.input_shape().size();
  for (std::span rest = whole.input; !rest.empty(); rest = rest.subspan(floats)) {
    runner.set_input(0, rest.first(floats));
    runner.run();
    for (int layer = 0; layer < std::ssize(streamed); ++layer) {
      streamed[layer].append(runner.output(layer));
    }
  }

  const PassResult expected = run_forward(whole, layer_outputs(whole.network), target);
  std::vector<Difference> differences;
  differences.reserve(streamed.size());
  for (int layer = 0; layer < std::ssize(streamed); ++layer) {
    const double error = relative_error(streamed[layer].values, expected.values[layer].values);
    differences.push_back({Of::inference, layer, "output", error, false, tolerance});
  }
  return differences;
}

}  // namespace gloam::debug
