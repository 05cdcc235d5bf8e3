#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/graph/forward_ops.h"
#include "onnx/reader/file.h"

/// What ONNX's ops compute, one element at a time. That is enough to work out the small constants
/// of a graph, and to ask what some of its nodes would give, at no cost for a large tensor.
namespace gloam::onnx::reader {

/// Thrown if a graph takes more work than a model's would.
struct TooMuchWork : Error {
  using Error::Error;
};

/// It marks a Clip that stands where a quantised graph may have relied on the range of its
/// integers.
constexpr const char* range_attribute = "is_range_of_integers";

/// Every element is fetched through this, which limits the work and the depth of the calls.
class Meter {
 public:
  explicit Meter(std::int64_t most_elements) : left_(most_elements) {}

  /// Throws Error if the element depends on a tensor that has no formula.
  double at(const Array& array, std::int64_t position);
  void spend(std::int64_t elements);

  /// It changes whenever a formula does, after which no result may be reused.
  int epoch = 0;
  /// Whether a Clip with the `range_attribute` passes its input on.
  bool ignores_ranges = false;

 private:
  std::int64_t left_;
  int depth_ = 0;
};

/// One node and its inputs, which must outlive the formulas, as must the meter.
struct Call {
  const Node& node;
  /// Null for one that is left out.
  std::vector<const Array*> inputs;
  std::int64_t opset;
  Meter& meter;

  bool has(int index) const { return index < std::ssize(inputs) && inputs[index]; }
  /// These throw Error if the input is missing, or is not constant where it must be.
  const Array& in(int index) const;
  std::span<const float> constant(int index) const;
  float scalar(int index) const;
  /// An input, or in older opsets the attribute that it was.
  Dims integers(int index, const std::string& attribute) const;
};

/// The shapes of the node's outputs, and their formulas if the op has any here. Throws Error if the
/// op is unknown, or its inputs do not suit it.
std::vector<Array> outputs_of(const Call& call);

/// Whether the op takes each element from the same place of its inputs.
bool is_pointwise(std::string_view op);
/// Whether it only copies elements.
bool only_moves(std::string_view op);

/// The window of a convolution or a pool, whose padding gives just the outputs that it has.
graph::Window window_of(const Call& call);

/// The margins of a Pad: those before each axis, and then those after.
Dims margins_of(const Call& call);

}  // namespace gloam::onnx::reader
