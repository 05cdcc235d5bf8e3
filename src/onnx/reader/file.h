#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/system.h"

/// An ONNX file as plain values. Its numbers are as the file has them, and may be anything.
namespace gloam::onnx::reader {

using Dims = std::vector<std::int64_t>;

/// Throws Error for a shape that is negative or past a limit.
inline std::int64_t checked_size(const Dims& dims) {
  constexpr std::size_t most_axes = 8;
  // An axis of 0 does not excuse the others, whose products are strides.
  double bound = 1;
  for (const std::int64_t extent : dims) bound *= std::max(static_cast<double>(extent), 1.0);
  if (dims.size() > most_axes || bound > limits::tensor_elements ||
      std::ranges::any_of(dims, [](std::int64_t extent) { return extent < 0; })) {
    fail("the shape ({}) is negative, or past the limit of {} axes and {} elements",
         fmt::join(std::span(dims).first(std::min(dims.size(), 2 * most_axes)), ", "), most_axes,
         limits::tensor_elements);
  }
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies{});
}

/// Files write the largest integer for "to the end". This keeps sums of such numbers in range.
inline std::int64_t whole(double number) {
  constexpr double far = 1LL << 40;
  return static_cast<std::int64_t>(number < far ? std::max(number, -far) : far);
}

/// Gives the element at a position in row-major order.
using Element = std::function<double(std::int64_t position)>;

/// A tensor. A constant has its values. Any other may have a formula for each of its elements.
struct Array {
  Dims dims;
  bool is_constant = false;
  std::vector<float> values;
  Element element;
  bool is_integer = false;
  /// Of an integer's type.
  float lowest = 0;
  float highest = 0;

  int rank() const { return static_cast<int>(dims.size()); }
  std::int64_t size() const { return checked_size(dims); }
};

struct Attribute {
  std::vector<double> numbers;
  std::string text;
  std::optional<Array> tensor;
};

struct Node {
  std::string op;
  std::string name;
  /// An optional one that is left out has no name.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;

  bool has(const std::string& key) const { return attributes.contains(key); }

  double number(const std::string& key, double fallback) const {
    return has(key) && !attributes.at(key).numbers.empty() ? attributes.at(key).numbers[0]
                                                           : fallback;
  }

  Dims integers(const std::string& key, Dims fallback = {}) const {
    if (!has(key)) return fallback;
    Dims values(attributes.at(key).numbers.size());
    std::ranges::transform(attributes.at(key).numbers, values.begin(), whole);
    return values;
  }

  std::string text(const std::string& key, const std::string& fallback) const {
    return has(key) ? attributes.at(key).text : fallback;
  }
};

using Metadata = std::map<std::string, std::string>;

struct File {
  std::int64_t opset = 0;
  /// An axis of any size has the extent 0.
  std::vector<std::pair<std::string, Dims>> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Array> initializers;
  std::vector<Node> nodes;
  Metadata metadata;
};

/// Gives some bytes of a file that holds a tensor apart from the model. Throws Error.
using ExternalData = std::function<std::string(const std::string& location, std::int64_t offset,
                                               std::int64_t length)>;

}  // namespace gloam::onnx::reader
