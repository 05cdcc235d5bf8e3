// Holds the layers that another program has saved to gloam's, and looks for the usual mistakes.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/base/text.h"
#include "tools/debug/test_network.h"

namespace gloam::debug {
namespace {

namespace fs = std::filesystem;

/// For a name such as 3.npy or layer_003.npy, and not 3_delta.npy or 3_step1.npy.
std::optional<double> layer_number(const fs::path& file) {
  const std::string stem = file.stem();
  const std::size_t first = stem.find_first_of("0123456789");
  if (!is_npy_path(file) || stem.starts_with('.') || first == std::string::npos ||
      stem.find_first_not_of("0123456789", first) != std::string::npos) {
    return std::nullopt;
  }
  return parse_number(stem.substr(first));
}

std::map<int, fs::path> files_by_layer(const fs::path& folder, int layers) {
  std::error_code error;
  std::vector<fs::path> listed(fs::directory_iterator(folder, error), {});
  if (error) fail_at({folder}, "the folder cannot be read: {}", error.message());
  std::ranges::sort(listed);
  std::map<int, fs::path> files;
  for (const fs::path& file : listed) {
    const std::optional<double> layer = layer_number(file);
    if (!layer) continue;
    if (*layer >= layers) {
      fail_at({file}, "the network has layers 0 to {}; number the files as `gloam info` does",
              layers - 1);
    }
    if (const auto [other, is_new] = files.emplace(static_cast<int>(*layer), file); !is_new) {
      fail_at({file}, "this and {} are both layer {}; remove one",
              other->second.filename().string(), other->first);
    }
  }
  if (files.empty()) {
    fail_at({folder}, "no file is named after a layer; save each output as 0.npy to {}.npy",
            layers - 1);
  }
  return files;
}

struct Axis {
  std::string name;
  int extent;
};

/// The ways to see a layer's output as an array, with its channels as one axis or as two.
std::vector<std::vector<Axis>> ways_to_index(const Network& network, int layer, int steps) {
  const Shape& shape = network.output_shape(layer);
  std::vector<std::vector<Axis>> ways;
  const auto add = [&](const Axis& outer, const std::string& inner) {
    std::vector<Axis>& axes = ways.emplace_back(std::vector<Axis>{{"step", steps},
                                                                  {"sample", shape.n / steps},
                                                                  outer,
                                                                  {inner, shape.c / outer.extent},
                                                                  {"row", shape.h},
                                                                  {"column", shape.w}});
    std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  };
  for (const Head& head : network.heads) {
    if (head.kind != Head::Kind::detection &&
        (head.layer == layer || head.input == network.layers[layer].output)) {
      add({"anchor", static_cast<int>(head.anchors.size())}, "entry");
    }
  }
  for (int groups = 1; groups <= std::max(shape.c / 2, 1); ++groups) {
    if (shape.c % groups == 0) add({fmt::format("{} groups", groups), groups}, "channel");
  }
  return ways;
}

bool is_reordering(const graph::Permute& permute, std::span<const float> found,
                   std::span<const float> expected, double tolerance, double expected_norm) {
  // Nearly every wrong order shows in the first few values that are tried.
  const auto size = static_cast<int>(found.size());
  for (std::int64_t trial = 1; trial <= 256; ++trial) {
    const auto i = static_cast<int>(trial * 2'654'435'761 % size);
    if (!(std::abs(found[i] - expected[permute.source(i)]) <= tolerance * expected_norm)) {
      return false;
    }
  }
  std::vector<float> reordered(size);
  for (int i = 0; i < size; ++i) reordered[i] = expected[permute.source(i)];
  return relative_error(found, reordered) <= tolerance;
}

std::string describe_order(const std::vector<Axis>& axes, std::span<const int> order) {
  std::vector<std::string_view> theirs;
  std::vector<std::string_view> ours;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    theirs.push_back(axes[order[i]].name);
    ours.push_back(axes[i].name);
  }
  const auto is_of_channels = [](std::string_view axis) {
    return axis == "channel" || axis == "entry";
  };
  const bool is_interleaved =
      (is_of_channels(theirs.back()) && !is_of_channels(ours.back())) ||
      std::ranges::any_of(ours, [](std::string_view axis) { return axis.ends_with("groups"); });
  return fmt::format("its values are right but {}: its axes are ({}), and gloam's are ({})",
                     is_interleaved ? "interleaved" : "transposed", fmt::join(theirs, ", "),
                     fmt::join(ours, ", "));
}

/// Empty if no order of the axes gives the values.
std::string find_order(const std::vector<std::vector<Axis>>& ways, std::span<const float> found,
                       std::span<const float> expected, double tolerance) {
  const double expected_norm = norm(expected);
  for (const std::vector<Axis>& axes : ways) {
    graph::Permute permute{.order = std::vector<int>(axes.size())};
    for (const Axis& axis : axes) permute.extents.push_back(axis.extent);
    std::iota(permute.order.begin(), permute.order.end(), 0);
    while (std::ranges::next_permutation(permute.order).found) {
      if (is_reordering(permute, found, expected, tolerance, expected_norm)) {
        return describe_order(axes, permute.order);
      }
    }
  }
  return {};
}

bool has_swapped_extents(const auto& extents, const Shape& shape) {
  std::vector<std::int64_t> theirs(extents.begin(), extents.end());
  std::vector<std::int64_t> ours{shape.n, shape.c, shape.h, shape.w};
  std::erase(theirs, 1);
  std::erase(ours, 1);
  return theirs != ours && std::ranges::is_permutation(theirs, ours);
}

/// Empty if the values are no other layer's.
std::string find_other_layer(std::span<const float> found, std::span<const Tensor> outputs,
                             double tolerance) {
  const auto other = std::ranges::find_if(outputs, [&](const Tensor& output) {
    return output.values.size() == found.size() &&
           relative_error(found, output.values) <= tolerance;
  });
  if (other == outputs.end()) return {};
  return fmt::format("it holds the output of gloam's layer {}", other - outputs.begin());
}

}  // namespace

std::vector<DumpedLayer> compare_dump(const TestNetwork& test, int steps, const fs::path& folder,
                                      const Target& target, double tolerance) {
  const Network& network = test.network;
  const auto files = files_by_layer(folder, static_cast<int>(network.layers.size()));
  const std::vector<Tensor> outputs = run_forward(test, layer_outputs(network), target).values;

  std::vector<DumpedLayer> layers;
  for (const auto& [layer, file] : files) {
    const engine::NpyArray found = engine::read_npy(file);
    const auto& [shape, expected] = outputs[layer];
    const bool fits = found.values.size() == expected.size();
    DumpedLayer& dumped = layers.emplace_back(DumpedLayer{layer, file});
    dumped.error =
        fits ? relative_error(found.values, expected) : std::numeric_limits<double>::infinity();
    dumped.passes = dumped.error <= tolerance;
    if (dumped.passes && has_swapped_extents(found.extents, shape)) {
      dumped.passes = false;
      dumped.cause = fmt::format(
          "its values are in gloam's order, but its shape is ({}) and not ({}, {}, {}, {}), as if "
          "it was reshaped and not transposed",
          fmt::join(found.extents, ", "), shape.n, shape.c, shape.h, shape.w);
      continue;
    }
    if (dumped.passes) continue;
    if (fits) {
      dumped.cause =
          find_order(ways_to_index(network, layer, steps), found.values, expected, tolerance);
    }
    dumped.is_reordered = !dumped.cause.empty();
    if (dumped.cause.empty()) dumped.cause = find_other_layer(found.values, outputs, tolerance);
    if (dumped.cause.empty() && !fits) {
      dumped.cause =
          fmt::format("its shape is ({}), and gloam's is ({}, {}, {}, {})",
                      fmt::join(found.extents, ", "), shape.n, shape.c, shape.h, shape.w);
    }
  }
  return layers;
}

}  // namespace gloam::debug
