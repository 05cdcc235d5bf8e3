#include "darknet/weights_checks.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gloam::darknet {

std::string name_layer(const Network& network, int index) {
  const Layer& layer = network.layers[index];
  return fmt::format("layer {} ([{}] at {})", index, layer.type, to_string(layer.where));
}

std::optional<int> first_class_layer(const Network& network) {
  int layer = network.heads.empty()
                  ? static_cast<int>(std::ranges::find(network.layers, "softmax", &Layer::type) -
                                     network.layers.begin())
                  : network.heads.front().layer;
  if (layer == std::ssize(network.layers)) return std::nullopt;
  while (layer >= 0 && network.layers[layer].parameters == 0) --layer;
  return layer >= 0 ? std::optional(layer) : std::nullopt;
}

std::optional<std::int64_t> classes_with_surplus(const Network& network, std::int64_t surplus) {
  const std::optional<int> first = first_class_layer(network);
  if (!first) return std::nullopt;
  std::int64_t per_class = 0;
  for (const Head& head : network.heads) per_class += head.parameters_per_class;
  if (const Layer& scores = network.layers[*first];
      network.heads.empty() && network.graph[scores.output].shape.c == network.classes()) {
    per_class = scores.parameters / network.classes();
  }
  if (per_class == 0 || surplus % per_class != 0) return std::nullopt;
  const std::int64_t classes = network.classes() + surplus / per_class;
  return classes > 0 ? std::optional(classes) : std::nullopt;
}

std::optional<int> input_filters(const Network& network) {
  const std::vector<ParameterArray>& arrays = network.parameters;
  const auto first =
      std::ranges::find(arrays, ParameterArray::Role::weights, &ParameterArray::role);
  if (first == arrays.end() || first->layer != 0 || first->shape.c != network.input_shape().c) {
    return std::nullopt;
  }
  return static_cast<int>(first - arrays.begin());
}

bool has_negative_variance(std::span<const float> variances) {
  return std::ranges::any_of(variances, [](float variance) { return variance <= -1e-5F; });
}

void check_values(const Network& network, std::span<const float> parameters,
                  const std::string& file) {
  for (const ParameterArray& array : network.parameters) {
    const std::span<const float> own = parameters.subspan(array.offset, array.shape.size());
    // Counted, because a loop that can stop early is not vectorised.
    const auto is_finite = [](float value) {
      return std::abs(value) <= std::numeric_limits<float>::max();
    };
    if (std::ranges::count_if(own, is_finite) < std::ssize(own)) {
      fail_at({file},
              "{} has NaN or infinite values: training diverged, or the file is damaged; "
              "use an earlier checkpoint",
              name_layer(network, array.layer));
    }
    if (array.role == ParameterArray::Role::variance && has_negative_variance(own)) {
      fail_at({file},
              "{} has a negative variance: the file is damaged, or belongs to another cfg; "
              "download it again, or use the cfg that it was trained with",
              name_layer(network, array.layer));
    }
  }
}

/// A download manager makes the whole file first, so an unfinished one has the right size. No
/// training leaves a layer's biases or variances at zero, along with all that follows.
void check_end_is_written(const Network& network, std::span<const std::int64_t> sizes,
                          std::span<const float> values, const std::string& file) {
  using Role = ParameterArray::Role;
  std::int64_t written = std::ssize(values);
  while (written > 0 && values[written - 1] == 0) --written;
  std::int64_t start = 0;
  for (std::size_t index = 0; index < sizes.size(); start += sizes[index++]) {
    const ParameterArray& array = network.parameters[index];
    if (start < written || sizes[index] == 0) continue;
    // A network of nothing but zeros, with no batch norm, is a stand-in that someone meant.
    if (array.role != Role::variance && (array.role != Role::bias || written == 0)) continue;
    fail_at({file},
            "it holds only zeros from {} on, as an unfinished download does; download or copy it "
            "again",
            name_layer(network, array.layer));
  }
}

}  // namespace gloam::darknet
