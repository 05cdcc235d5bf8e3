#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/tensor.h"

namespace gloam::onnx::reader {

/// A cfg and its parameters, while they are written. Keys are `key=value` with spaces between.
class Draft {
 public:
  /// The layer that stands for the network's input.
  static constexpr int input = -1;

  Draft(const Shape& input_shape, std::size_t expected_parameters)
      : input_shape_(input_shape), parameters_(expected_parameters) {}

  /// Adds a section that reads the layer `source`, and any `others` through its key `from`.
  int add(std::string_view type, std::string keys, int source, const Shape& shape,
          std::vector<int> others = {});
  /// A [route] to the layers, unless that would change nothing.
  int join(const std::vector<int>& layers);
  int slice(int layer, int first, int count);
  /// In the layer's own section if it `is_only_reader` and that can be, or else in a new one.
  int activate(int layer, std::string_view activation, bool is_only_reader);
  /// y = scale · x + shift, for each channel.
  int add_affine(int source, std::span<const float> scales, std::span<const float> shifts);

  void add_parameters(std::span<const float> values);

  int last() const { return static_cast<int>(sections_.size()) - 1; }
  const Shape& shape(int layer) const {
    return layer == input ? input_shape_ : sections_[layer].shape;
  }
  std::string_view type(int layer) const {
    return layer == input ? std::string_view() : sections_[layer].type;
  }
  /// How many layers come before the first that was added, in the text.
  int layers_before() const { return is_input_named_ ? 1 : 0; }

  std::string text(std::string_view net_keys) const;
  std::span<const float> parameters() const { return {parameters_.data(), parameter_count_}; }
  /// It is the last call.
  Buffer take_parameters();

 private:
  struct Section {
    std::string_view type;
    std::string keys;
    std::vector<int> links;
    Shape shape;
  };

  int append(Section section);

  Shape input_shape_;
  std::vector<Section> sections_;
  Buffer parameters_;
  std::size_t parameter_count_ = 0;
  std::map<std::pair<std::vector<int>, std::string>, int> routes_;
  bool is_input_named_ = false;
};

}  // namespace gloam::onnx::reader
