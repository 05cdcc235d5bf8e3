#include "tools/explain/study.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gloam::explain {

Study::Study(const SharedModel& model, const Options& options, const WarningHandler& on_warning)
    : options_(options), subject_(model, options.subject, on_warning) {
  if (subject_.has_input()) test_ = subject_.make(false);
}

std::vector<Tensor> Study::values_of(const std::vector<graph::Value>& values) const {
  return run(test_.value(), values);  // NOLINT(bugprone-unchecked-optional-access)
}

std::vector<Tensor> Study::run(const debug::TestNetwork& test,
                               const std::vector<graph::Value>& values) const {
  return run_forward(test, values, debug::OwnedTarget(options_.run).target).values;
}

Tensor Study::apply(const graph::Op& op, std::vector<Tensor> inputs) const {
  debug::TestNetwork test{.input = inputs.front().values};
  graph::Graph& graph = test.network.graph;
  for (const Tensor& input : inputs) graph.add(graph::Input{input.shape});
  const graph::Value result = graph.add(op, {graph.inputs().begin(), graph.inputs().end()});
  inputs.erase(inputs.begin());
  test.given_inputs = std::move(inputs);
  return run(test, {result}).front();
}

std::vector<int> Study::position(const std::vector<Axis>& axes) {
  std::vector<int> at = options_.at;
  if (at.size() < axes.size()) at.insert(at.begin(), axes.size() - at.size(), 0);
  bool fits = at.size() == axes.size();
  std::vector<std::string> ranges;
  std::vector<std::string> places;
  Json json;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto [name, extent] = axes[i];
    fits = fits && at[i] >= 0 && at[i] < extent;
    ranges.push_back(extent == 1 ? fmt::format("{} 0", name)
                                 : fmt::format("{} 0 to {}", name, extent - 1));
    places.push_back(fmt::format("{} {}", name, at[i]));
    json[std::string(name)] = at[i];
  }
  if (!fits) {
    throw BadRequest(fmt::format(
        "the position {} is not in layer {}, which has {}; give those numbers in that order, or "
        "only the last ones",
        fmt::join(options_.at, ","), index(), fmt::join(ranges, ", ")));
  }
  page.heading(fmt::format("At {}", fmt::join(places, ", ")));
  page.set("at", json);
  return at;
}

std::vector<int> Study::position_in(const Shape& shape, std::string_view channel) {
  return position({{"sample", shape.n}, {channel, shape.c}, {"row", shape.h}, {"column", shape.w}});
}

std::vector<int> reads_along(const graph::WindowAxis& axis, int input) {
  std::vector<int> reads(input);
  const int windows = axis.output(input);
  for (int window = 0; window < windows; ++window) {
    const graph::Taps taps = axis.taps_inside(window, input);
    for (int tap = taps.first; tap < taps.end; ++tap) ++reads[axis.source(window, tap)];
  }
  return reads;
}

std::string cut_off(const graph::Window& window, const Shape& input) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, const graph::WindowAxis& axis, int extent) {
    const int end = std::max(axis.source(axis.output(extent) - 1) + axis.reach(), 0);
    if (end == extent - 1) parts.push_back(fmt::format("{} {}", name, end));
    if (end < extent - 1) parts.push_back(fmt::format("{}s {} to {}", name, end, extent - 1));
  };
  add("row", window.y, input.h);
  add("column", window.x, input.w);
  return fmt::to_string(fmt::join(parts, " or "));
}

}  // namespace gloam::explain
