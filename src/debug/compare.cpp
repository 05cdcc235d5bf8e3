#include "debug/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace gloam::debug {
namespace {

using Of = Difference::Of;

double relative_error(std::span<const float> tested, std::span<const float> trusted,
                      double least_norm = 0) {
  double squares = 0;
  for (std::size_t i = 0; i < tested.size(); ++i) {
    const double difference = double{tested[i]} - trusted[i];
    squares += difference * difference;
  }
  if (!std::isfinite(squares)) return std::numeric_limits<double>::infinity();
  return squares == 0 ? 0 : std::sqrt(squares) / std::max(norm(trusted), least_norm);
}

/// An array's δ can cancel to nothing but rounding, as a bias's does before a batch norm. So it is
/// held against a share of the δ from which it was summed, if that is more.
double least_norm_of(const darknet::ParameterArray& array, const Readings& trusted) {
  return is_learned(array) ? 0.01 * norm(trusted.deltas[array.layer].values) : 0;
}

}  // namespace

std::vector<Difference> compare_inference(const Specimen& specimen, const Bench& tested,
                                          const Bench& trusted) {
  const darknet::Network& network = specimen.network;
  std::vector<graph::Value> observed = layer_outputs(network);
  const std::span<const graph::Value> results = network.graph.outputs();
  observed.insert(observed.end(), results.begin(), results.end());
  const std::vector<Tensor> expected = run_forward(specimen, observed, trusted).values;

  std::vector<Difference> differences;
  const int layers = static_cast<int>(network.layers.size());
  const std::vector<Tensor> watched = run_forward(specimen, observed, tested).values;
  for (int layer = 0; layer < layers; ++layer) {
    const double error = relative_error(watched[layer].values, expected[layer].values);
    differences.push_back({Of::inference, layer, "output", error});
  }
  const std::vector<Tensor> fused = run_forward(specimen, results, tested).values;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double error = relative_error(fused[i].values, expected[layers + i].values);
    const int layer = std::max(network.graph[results[i]].layer, 0);
    differences.push_back({Of::inference, layer, "output", error, true});
  }
  return differences;
}

std::vector<Difference> compare_training(const Specimen& specimen, const Bench& tested,
                                         const Bench& trusted) {
  const darknet::Network& network = specimen.network;
  const std::vector<graph::Value> outputs = layer_outputs(network);
  const Readings expected = run_training(specimen, outputs, outputs, trusted);

  std::vector<Difference> differences;
  const auto add_array = [&](const darknet::ParameterArray& array, const Readings& readings,
                             bool is_fused) {
    const double error =
        relative_error(readings.of(array), expected.of(array), least_norm_of(array, expected));
    differences.push_back({is_learned(array) ? Of::gradient : Of::training, array.layer,
                           name_of(array), error, is_fused});
  };
  const Readings watched = run_training(specimen, outputs, outputs, tested);
  for (int layer = 0; layer < std::ssize(outputs); ++layer) {
    differences.push_back(
        {Of::training, layer, "output",
         relative_error(watched.values[layer].values, expected.values[layer].values)});
    differences.push_back(
        {Of::delta, layer, "output",
         relative_error(watched.deltas[layer].values, expected.deltas[layer].values)});
  }
  for (const darknet::ParameterArray& array : network.parameters) add_array(array, watched, false);
  const Readings fused = run_training(specimen, {}, {}, tested);
  for (const darknet::ParameterArray& array : network.parameters) add_array(array, fused, true);

  std::ranges::stable_sort(differences, {}, [](const Difference& difference) {
    const bool is_backward = difference.is_backward();
    return std::tuple(difference.is_fused, is_backward,
                      is_backward ? -difference.layer : difference.layer);
  });
  return differences;
}

}  // namespace gloam::debug
