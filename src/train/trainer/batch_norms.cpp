#include "train/trainer/batch_norms.h"

#include <cmath>
#include <map>
#include <vector>

#include "core/runtime/runner.h"
#include "core/runtime/settings.h"
#include "train/losses/loss_layer.h"

namespace gloam::train {
namespace {

/// One batch norm's arrays, and the sums over the samples of its input's mean and mean square.
struct NormArrays {
  std::span<float> scales, shifts, means, variances;
  /// Empty unless its input is a convolution's, whose filters are stored one after the other.
  std::span<float> filters;
  float epsilon = 0;
  std::vector<double> sums = std::vector<double>(means.size());
  std::vector<double> squares = sums;
};

/// Gives the graph each one's moments as its outputs. Those that layers share are left out.
std::vector<NormArrays> tap_norms(graph::Graph& graph, std::span<float> parameters) {
  std::map<std::int64_t, int> readers;
  for (graph::Value value = 0; value < graph.size(); ++value) {
    if (const auto* const array = graph[value].as<graph::Parameter>()) ++readers[array->offset];
  }
  const auto own_array = [&](graph::Value value) {
    const auto* const array = graph[value].as<graph::Parameter>();
    return array && readers[array->offset] == 1
               ? parameters.subspan(array->offset, graph[value].shape.size())
               : std::span<float>();
  };
  std::vector<NormArrays> norms;
  std::vector<graph::Value> moments;
  for (graph::Value value = 0, end = graph.size(); value < end; ++value) {
    const graph::Node node = graph[value];
    const auto* const norm = node.as<graph::BatchNorm>();
    if (!norm || own_array(node.inputs[2]).empty()) continue;
    const graph::Node& before = graph[node.inputs[0]];
    const bool has_filters = before.as<graph::Convolution>() && before.layer == node.layer;
    norms.push_back({own_array(node.inputs[1]), own_array(node.inputs[2]),
                     own_array(node.inputs[3]), own_array(node.inputs[4]),
                     has_filters ? own_array(before.inputs[1]) : std::span<float>(),
                     norm->epsilon});
    moments.push_back(graph.add(graph::Moments{}, {node.inputs[0]}, node.layer));
  }
  graph.set_outputs(std::move(moments));
  return norms;
}

/// Runtimes add different epsilons to a variance, so a filter that varies little grows until those
/// do not matter. One that these samples leave unmoved may yet answer to others.
constexpr double least_variance = 0.02;
constexpr double most_excess = 30;

void settle(const NormArrays& norm, int samples, float typical_weight) {
  const std::size_t length = norm.filters.size() / norm.means.size();
  for (std::size_t c = 0; c < norm.means.size(); ++c) {
    const double mean = norm.sums[c] / samples;
    const double variance = std::max(norm.squares[c] / samples - mean * mean, 0.0);
    const std::span<float> filter = norm.filters.subspan(c * length, length);
    double growth = 1;
    if (const double squares = sum_of_squares(filter); squares > 0) {
      const double usual = typical_weight / std::sqrt(squares / static_cast<double>(length));
      growth = std::clamp(std::sqrt(least_variance / variance), usual, most_excess * usual);
    }
    for (float& weight : filter) weight = static_cast<float>(weight * growth);

    const double gain = norm.scales[c] / std::sqrt(norm.variances[c] + norm.epsilon);
    norm.shifts[c] += static_cast<float>(gain * (mean - norm.means[c]));
    norm.means[c] = static_cast<float>(growth * mean);
    norm.variances[c] = static_cast<float>(growth * growth * variance);
    norm.scales[c] =
        static_cast<float>(gain / growth * std::sqrt(norm.variances[c] + norm.epsilon));
  }
}

}  // namespace

void settle_batch_norms(darknet::Model& model, int samples,
                        const std::function<void(int index, const View& input)>& write,
                        float typical_weight, int threads) {
  graph::Graph graph = model.network.graph;
  std::vector<NormArrays> norms = tap_norms(graph, model.parameters.span());
  if (norms.empty()) return;
  const auto backend = runtime::make_backend({.backend = Backend::cpu});
  runtime::Runner runner(runtime::make_plan(graph, model.parameters.span(), *backend, threads));
  for (int sample = 0; sample < samples; ++sample) {
    write(sample, runner.input(0));
    runner.run();
    for (int index = 0; index < std::ssize(norms); ++index) {
      NormArrays& norm = norms[index];
      const float* const moments = runner.output(index).pixel(0, 0, 0);
      for (std::size_t c = 0; c < norm.sums.size(); ++c) {
        norm.sums[c] += moments[c];
        norm.squares[c] += double{moments[c]} * moments[c] + moments[norm.sums.size() + c];
      }
    }
  }
  for (const NormArrays& norm : norms) settle(norm, samples, typical_weight);
}

}  // namespace gloam::train
