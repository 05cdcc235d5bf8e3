#include "onnx/reader/draft.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "darknet/layers/layers.h"

namespace gloam::onnx::reader {

void Draft::add_parameters(std::span<const float> values) {
  if (parameter_count_ + values.size() > parameters_.size()) {
    Buffer larger(2 * parameter_count_ + values.size());
    std::ranges::copy(parameters(), larger.data());
    parameters_ = std::move(larger);
  }
  std::ranges::copy(values, parameters_.data() + parameter_count_);
  parameter_count_ += values.size();
}

Buffer Draft::take_parameters() {
  parameters_.truncate(parameter_count_);
  return std::move(parameters_);
}

int Draft::append(Section section) {
  if (last() + 2 >= limits::layers) fail("it has more layers than the limit of {}", limits::layers);
  is_input_named_ = is_input_named_ || std::ranges::count(section.links, input) > 0;
  sections_.push_back(std::move(section));
  return last();
}

int Draft::add(std::string_view type, std::string keys, int source, const Shape& shape,
               std::vector<int> others) {
  if (source != last()) append({"route", "", {source}, this->shape(source)});
  return append({type, std::move(keys), std::move(others), shape});
}

int Draft::join(const std::vector<int>& layers) {
  if (layers.size() == 1) return layers.front();
  const auto [route, is_new] = routes_.try_emplace({layers, ""});
  if (!is_new) return route->second;
  Shape all = shape(layers.front());
  all.c = 0;
  for (const int layer : layers) all.c += shape(layer).c;
  return route->second = append({"route", "", layers, all});
}

int Draft::slice(int layer, int first, int count) {
  Shape part = shape(layer);
  const int channels = std::exchange(part.c, count);
  if (count == channels) return layer;
  // Darknet's own keys serve for an equal share.
  const std::string keys =
      channels % count == 0 && first % count == 0
          ? fmt::format("groups={} group_id={}", channels / count, first / count)
          : fmt::format("channel_range={},{}", first, first + count - 1);
  const auto [route, is_new] = routes_.try_emplace({{layer}, keys});
  return is_new ? route->second = append({"route", keys, {layer}, part}) : route->second;
}

int Draft::activate(int layer, std::string_view activation, bool is_only_reader) {
  constexpr std::string_view none = "linear";
  if (activation == none) return layer;
  if (!is_only_reader || layer == input || !sections_[layer].keys.ends_with(none)) {
    return add("activation", fmt::format("activation={}", activation), layer, Shape(shape(layer)));
  }
  std::string& keys = sections_[layer].keys;
  keys.replace(keys.size() - none.size(), none.size(), activation);
  return layer;
}

int Draft::add_affine(int source, std::span<const float> scales, std::span<const float> shifts) {
  add_parameters(shifts);
  add_parameters(scales);
  add_parameters(std::vector(scales.size(), 0.0F));
  add_parameters(std::vector(scales.size(), 1 - darknet::batch_norm_epsilon));
  return add("batchnorm", "", source, Shape(shape(source)));
}

std::string Draft::text(std::string_view net_keys) const {
  std::string text;
  const auto write = [&](std::string_view type, std::string_view keys) {
    text += fmt::format("[{}]\n", type);
    for (const std::string_view key : words_in(keys)) text += fmt::format("{}\n", key);
  };
  write("net", fmt::format("width={} height={} channels={} {}", input_shape_.w, input_shape_.h,
                           input_shape_.c, net_keys));
  // No key can name the network's input, so a layer that does nothing stands for it.
  if (is_input_named_) text += "\n# Layer 0\n[empty]\n";
  for (int layer = 0; layer <= last(); ++layer) {
    const Section& section = sections_[layer];
    std::vector<int> links = section.links;
    for (int& link : links) link += layers_before();
    text += fmt::format("\n# Layer {}\n", layer + layers_before());
    write(section.type, links.empty()
                            ? section.keys
                            : fmt::format("{}={} {}", section.type == "route" ? "layers" : "from",
                                          fmt::join(links, ","), section.keys));
  }
  return text;
}

}  // namespace gloam::onnx::reader
