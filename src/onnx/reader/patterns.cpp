#include "onnx/reader/patterns.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/backends/reference/activation.h"
#include "core/runtime/plan.h"
#include "darknet/layer_builder.h"

namespace gloam::onnx::reader {
namespace {

/// Constants that were rounded to 16 bits must pass, and no two activations are this close.
bool is_close(double found, double expected) {
  return std::abs(found - expected) <= 1e-3 * (1 + std::abs(expected));
}

/// On both sides of every bend that an activation has.
constexpr double trial_values[] = {0,    1,    -300, -20,  -7,   -4.5, -3.3, -2.6,
                                   -1.7, -1.1, -0.6, -0.2, 0.15, 0.55, 1.3,  2.2,
                                   2.9,  3.4,  4.6,  5.7,  6.4,  20,   300};

/// Names the function if it is one that a layer has.
bool identify(const Flow& flow, Id id, Pointwise& function) {
  std::vector<double> results;
  double x = 0;
  Flow::Probe probe(flow);
  probe.set(function.source, [&x](std::int64_t) { return x; });
  for (const double value : trial_values) {
    x = value;
    results.push_back(probe.at(id, 0));
  }
  const auto is = [&](std::string_view name, const auto& formula) {
    function.activation = name;
    return std::ranges::equal(results, trial_values, is_close, {}, formula);
  };
  const auto gate = [](double value) { return std::clamp(value / 6 + 0.5, 0.0, 1.0); };
  if (is("h_sigmoid", gate) || is("h_swish", [&](double value) { return value * gate(value); })) {
    return true;
  }
  for (const auto& [name, activation] : darknet::plain_activations()) {
    const auto formula = [kind = activation](double value) {
      return backends::reference::activate(kind, value);
    };
    if (is(name, formula)) return true;
  }
  function.scale = static_cast<float>(results[1] - results[0]);
  function.shift = static_cast<float>(results[0]);
  return is(function.scale == 1 && function.shift == 0 ? "linear" : "",
            [&](double value) { return function.scale * value + function.shift; });
}

bool has_only_scalars(const Flow& flow, Id id) {
  return std::ranges::all_of(flow.producer(id)->inputs, [&](Id input) {
    if (input == no_tensor) return true;
    const std::vector<float>& values = flow[input].values;
    return flow[input].is_constant
               ? std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end()
               : flow[input].dims == flow[id].dims;
  });
}

/// One output of attention, from the first sample of the source.
double attended(const graph::Attention& op, const Shape& in, const Element& source, int head,
                int channel, int pixel) {
  const auto at = [&](int c, int of) {
    return source((std::int64_t{head} * (in.c / op.heads) + c) * in.h * in.w + of);
  };
  const int first = pixel / op.area_pixels(in) * op.area_pixels(in);
  double total = 0;
  double sum = 0;
  for (int other = first; other < first + op.area_pixels(in); ++other) {
    double score = 0;
    for (int c = 0; c < op.key_channels; ++c) {
      score += at(c, pixel) * at(op.key_channels + c, other);
    }
    const double share = std::exp(score / op.temperature());
    total += share;
    sum += share * at(2 * op.key_channels + channel, other);
  }
  return sum / total;
}

}  // namespace

std::vector<std::int64_t> sample_positions(std::int64_t size, int count) {
  std::vector<std::int64_t> positions{size - 1};
  for (std::int64_t i = 0; i + 1 < std::min<std::int64_t>(count, size + 1); ++i) {
    positions.push_back(size < count ? i : i * 2'654'435'761 % size);
  }
  return positions;
}

std::optional<Pointwise> find_pointwise(const Flow& flow, Id id,
                                        const std::function<bool(Id)>& is_settled) {
  constexpr int most_nodes = 32;
  std::vector<Pointwise> cuts;  // tensors through which all the ways lead
  std::set<Id> open{id};
  std::set<Id> seen;
  std::size_t reads_inside = 0;
  std::size_t reads = 0;
  for (int nodes = 0; nodes < most_nodes; ++nodes) {
    const Id next = open.extract(std::prev(open.end())).value();
    if (!is_pointwise(flow.op_of(next)) || !has_only_scalars(flow, next) ||
        (next != id && is_settled(next))) {
      break;
    }
    for (const Id operand : flow.operands(next)) {
      open.insert(operand);
      ++reads_inside;
      if (seen.insert(operand).second) reads += flow.readers(operand).size();
    }
    if (open.size() == 1) cuts.push_back({*open.begin(), reads == reads_inside});
  }
  for (Pointwise& cut : cuts | std::views::reverse) {
    if (identify(flow, id, cut)) return cut;
  }
  return std::nullopt;
}

std::optional<std::string> find_attention(const Flow& flow, Id id, Id source) {
  const std::vector<Id> softmaxes = flow.sources(
      {&id, 1}, [&](Id other) { return other == source || flow.op_of(other) == "Softmax"; });
  const Id shares = softmaxes.back();
  if (shares == source || flow[shares].size() == 0) return std::nullopt;
  const Shape in = flow.shape(source);
  const Shape out = flow.shape(id);
  const std::int64_t pixels = std::int64_t{in.h} * in.w;
  const std::int64_t area = flow[shares].dims.back();
  const std::int64_t heads = flow[shares].size() / flow[source].dims[0] / pixels / area;
  if (in.h != out.h || in.w != out.w || pixels % area != 0 || heads < 1 || out.c >= in.c ||
      out.c % heads != 0 || (in.c - out.c) % (2 * heads) != 0) {
    return std::nullopt;
  }
  const graph::Attention op{static_cast<int>(heads), static_cast<int>((in.c - out.c) / (2 * heads)),
                            static_cast<int>(pixels / area)};

  Flow::Probe probe(flow);
  probe.set_noise(source);
  const Element noise = [&](std::int64_t position) { return probe.at(source, position); };
  for (const std::int64_t position : sample_positions(out.size(), 3)) {
    const auto c = static_cast<int>(position / pixels);
    const int values = op.value_channels(in);
    const double expected =
        attended(op, in, noise, c / values, c % values, static_cast<int>(position % pixels));
    if (!(std::abs(probe.at(id, position) - expected) <= 2e-3)) return std::nullopt;
  }
  return fmt::format("heads={} key_channels={} {}", op.heads, op.key_channels,
                     op.areas > 1 ? fmt::format("areas={}", op.areas) : "");
}

std::optional<Parts> find_copy(const Flow& flow, Id id, Id source) {
  const Shape in = flow.shape(source);
  const Shape out = flow.shape(id);
  const int step = in.w / out.w;
  if (out.w * step != in.w || out.h * step != in.h) return std::nullopt;
  Flow::Probe probe(flow);
  // Counted from 1, so that padding is no position.
  probe.set(source, [](std::int64_t position) { return static_cast<double>(position + 1); });
  const std::int64_t plane = std::int64_t{out.h} * out.w;
  const std::vector<std::int64_t> pixels = sample_positions(plane, 4);

  Parts parts;
  for (int c = 0; c < out.c; ++c) {
    const double found = probe.at(id, c * plane) - 1;
    if (std::isnan(found) || found < 0 || found >= static_cast<double>(in.size())) {
      return std::nullopt;
    }
    const auto first = static_cast<int>(found);
    const Part part{0, first / (in.h * in.w), 1, step, first / in.w % in.h, first % in.w};
    const auto is_copied = [&](std::int64_t pixel) {
      return whole(probe.at(id, c * plane + pixel)) - 1 ==
             first + (pixel / out.w * in.w + pixel % out.w) * step;
    };
    if (std::max(part.row, part.column) >= step || !std::ranges::all_of(pixels, is_copied)) {
      return std::nullopt;
    }
    parts.push_back(part);
  }
  return parts;
}

bool is_moved_by(const Flow& flow, Id id, Id source, std::string_view section, bool is_added) {
  const Shape in = flow.shape(source);
  const Shape out = flow.shape(id);
  flow.call(*flow.producer(id)).meter.spend(in.size() + out.size());
  // A shortcut gets an input of the right shape from a convolution whose weights are all 0.
  const std::string zeros = is_added ? fmt::format(
                                           "[empty] [convolutional] filters={} stride={} "
                                           "activation=linear [upsample] stride={}",
                                           out.c, divide_up(in.w, out.w), std::max(out.w / in.w, 1))
                                     : "";
  std::string text = fmt::format("[net] {} {}", zeros, section);
  std::ranges::replace(text, ' ', '\n');
  Network network;
  try {
    Diagnostics ignored;
    network =
        lower(darknet::parse_cfg(TextFile::from_bytes(text, "", ""), ignored), in, {}, ignored);
  } catch (const Error&) {
    return false;
  }
  if (network.graph[network.layers.back().output].shape != out) return false;

  // With constants for its input and its weights, the layer's output is a constant too.
  Flow::Probe probe(flow);
  probe.set_noise(source);
  graph::Constant input{in, std::vector<float>(in.size())};
  for (int i = 0; i < in.size(); ++i) {
    input.pattern[i] = static_cast<float>(flow[source].element(i));
  }
  graph::Graph graph;
  for (graph::Value value = 0; value < network.graph.size(); ++value) {
    const graph::Node& node = network.graph[value];
    if (node.as<graph::Input>()) {
      graph.add(input);
    } else if (node.as<graph::Parameter>() || node.as<graph::Convolution>()) {
      graph.add(graph::Constant{node.shape, {0}});
    } else {
      graph.add(node.op, node.inputs);
    }
  }
  const runtime::Evaluated result =
      runtime::evaluate_constant(graph, network.layers.back().output, {});
  return std::ranges::all_of(sample_positions(out.size(), 256), [&](std::int64_t position) {
    return is_close(probe.at(id, position), result.view.data[position]);
  });
}

}  // namespace gloam::onnx::reader
