#include "tools/debug/test_network.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/system.h"
#include "core/graph/noise.h"
#include "core/runtime/runner.h"
#include "core/runtime/settings.h"
#include "train/trainer/mini_batch_pass.h"
#include "train/trainer/training_graph.h"

namespace gloam::debug {
namespace {

using train::VariableLayout;
using Role = ParameterArray::Role;

// Ops use their layer's index as salt, so these are negative.
constexpr int input_salt = -1;
constexpr int parameter_salt = -2;
constexpr int first_delta_salt = -3;

std::vector<float> random_parameters(const Network& network, std::uint64_t seed) {
  std::vector<float> parameters = noise(network.parameter_count, seed, parameter_salt);
  for (const ParameterArray& array : network.parameters) {
    const float middle = array.role == Role::variance ? 1 : array.start.mean;
    const float spread = array.start.spread > 0
                             ? std::sqrt(3.0F / static_cast<float>(array.shape.sample_size()))
                             : 0.3F;
    for (float& value : std::span(parameters).subspan(array.offset, array.shape.size())) {
      value = middle + spread * value;
    }
  }
  return parameters;
}

std::vector<Tensor> copy_outputs(runtime::Runner& runner, std::size_t first, std::size_t count) {
  std::vector<Tensor> tensors;
  for (std::size_t index = first; index < first + count; ++index) {
    tensors.push_back(Tensor::copy_of(runner.output(static_cast<int>(index))));
  }
  return tensors;
}

void set_given_inputs(runtime::Runner& runner, const TestNetwork& test) {
  auto index = static_cast<int>(test.network.graph.inputs().size() - test.given_inputs.size());
  for (const Tensor& given : test.given_inputs) runner.set_input(index++, given.values);
}

std::vector<float> read_arrays(const Network& network, const VariableLayout& layout,
                               const backends::Memory& variables) {
  std::vector<float> gradients(layout.bank_floats());
  variables.read(VariableLayout::gradients * layout.bank_floats(), gradients);
  for (int index = 0; index < std::ssize(network.parameters); ++index) {
    if (network.parameters[index].is_learned()) continue;
    const graph::Variable rolling = layout.array(VariableLayout::values, index);
    variables.read(rolling.offset,
                   std::span(gradients).subspan(rolling.offset, rolling.shape.size()));
  }
  std::vector<float> arrays(network.parameter_count);
  layout.to_file_order(gradients, arrays);
  return arrays;
}

}  // namespace

Tensor Tensor::copy_of(const ConstView& view) {
  require_memory(view.shape.size() * std::int64_t{sizeof(float)}, "keeping every layer's values");
  Tensor tensor{view.shape, std::vector<float>(view.shape.size())};
  copy_tensor(view, View{Layout::planar(view.shape), tensor.values.data()});
  return tensor;
}

double norm(std::span<const float> values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares);
}

double relative_error(std::span<const float> tested, std::span<const float> trusted,
                      double least_norm) {
  double squares = 0;
  for (std::size_t i = 0; i < tested.size(); ++i) {
    const double difference = double{tested[i]} - trusted[i];
    squares += difference * difference;
  }
  if (!std::isfinite(squares)) return std::numeric_limits<double>::infinity();
  return squares == 0 ? 0 : std::sqrt(squares) / std::max(norm(trusted), least_norm);
}

std::vector<float> noise(std::int64_t count, std::uint64_t seed, int salt) {
  constexpr std::int64_t worth_asking = 1 << 20;
  if (count > worth_asking) {
    require_memory(count * std::int64_t{sizeof(float)}, "making random values");
  }
  const auto [seed_low, seed_high] = graph::seed_values(seed);
  const graph::Noise source(seed_low, seed_high, salt);
  std::vector<float> values(count);
  std::uint32_t index = 0;
  for (float& value : values) value = 2 * source.draw(index++) - 1;
  return values;
}

std::vector<float> TestNetwork::fixed_delta(int index) const {
  const auto given = index - (std::ssize(seeded) - std::ssize(given_deltas));
  if (given >= 0) return given_deltas[given].values;
  return noise(network.graph[seeded[index]].shape.size(), seed, first_delta_salt - index);
}

Network network_at(const darknet::Model& model, bool has_weights, const Shape& input,
                   const darknet::Regime& regime) {
  if (has_weights) return model.network_for(input, regime);
  Diagnostics repeated;
  return lower(model.cfg, input, model.conventions, repeated, regime);
}

TestNetwork make_test_network(const darknet::Model& model, std::span<const float> parameters,
                              const Shape& input, const darknet::Regime& regime,
                              std::uint64_t seed) {
  TestNetwork test{.network = network_at(model, !parameters.empty(), input, regime),
                   .parameters = {parameters.begin(), parameters.end()},
                   .input = noise(input.size(), seed, input_salt),
                   .seed = seed};
  const Network& network = test.network;
  if (parameters.empty()) test.parameters = random_parameters(network, seed);
  if (!regime.is_training) return test;

  for (auto& loss : train::make_losses(model.cfg, model.conventions, network)) {
    if (network.layers[loss->site().layer].freezing.is_detached) continue;
    test.seeded.push_back(loss->site().seeded);
    test.losses.push_back(std::move(loss));
  }
  if (test.seeded.empty()) test.seeded.push_back(network.layers.back().output);
  return test;
}

OwnedTarget::OwnedTarget(const RunOptions& run)
    : OwnedTarget(runtime::make_backend(run), run.threads) {}

OwnedTarget::OwnedTarget(std::unique_ptr<backends::Backend> made, int threads)
    : backend(std::move(made)), target{*backend, runtime::thread_count(threads)} {}

std::string name_of(const ParameterArray& array) {
  constexpr std::string_view roles[] = {"bias", "scale", "mean", "variance", "weights"};
  return fmt::format("{}{}{}", array.sublayer, array.sublayer.empty() ? "" : " ",
                     roles[static_cast<int>(array.role)]);
}

std::vector<graph::Value> layer_outputs(const Network& network) {
  std::vector<graph::Value> outputs(network.layers.size());
  std::ranges::transform(network.layers, outputs.begin(), &Layer::output);
  return outputs;
}

PassResult run_forward(const TestNetwork& test, std::span<const graph::Value> observed,
                       const Target& target) {
  graph::Graph graph = test.network.graph;
  graph.set_outputs({observed.begin(), observed.end()});
  runtime::Runner runner(
      runtime::make_plan(graph, test.parameters, target.backend, target.threads));
  runner.set_input(0, test.input);
  set_given_inputs(runner, test);
  runner.run();
  return {copy_outputs(runner, 0, observed.size())};
}

PassResult run_training(const TestNetwork& test, std::span<const graph::Value> observed,
                        std::span<const graph::Value> probed, const Target& target,
                        const train::Truth* truth) {
  const VariableLayout layout(test.network);
  const std::shared_ptr<backends::Memory> variables =
      target.backend.allocate(VariableLayout::first_free_bank * layout.bank_floats());
  std::vector<float> bank(layout.bank_floats());
  layout.to_bank(test.parameters, bank);
  variables->write(0, bank);
  // The executor only borrows the back end.
  const train::Executor executor{{std::shared_ptr<void>(), &target.backend},
                                 {variables, std::make_shared<ThreadPool>(target.threads)}};
  train::MiniBatchPass pass(
      test.network, test.losses,
      {{observed.begin(), observed.end()}, test.seeded, {probed.begin(), probed.end()}}, layout,
      executor);
  runtime::Runner& runner = pass.runner();

  pass.set_input(test.input);
  set_given_inputs(runner, test);
  pass.forward(test.seed);
  PassResult result{copy_outputs(runner, test.losses.size(), observed.size())};
  for (int index = 0; index < std::ssize(test.seeded); ++index) {
    if (truth && index < std::ssize(test.losses)) {
      result.reports.push_back(pass.evaluate(index, *truth, {long_trained, test.seed}));
    } else {
      runner.set_input(pass.delta_input(index), test.fixed_delta(index));
    }
  }
  pass.run_backward();
  result.deltas = copy_outputs(runner, test.losses.size() + observed.size(), probed.size());
  result.arrays = read_arrays(test.network, layout, *variables);
  return result;
}

}  // namespace gloam::debug
