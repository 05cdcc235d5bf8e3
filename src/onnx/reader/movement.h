#pragma once

#include <vector>

#include "onnx/reader/formulas.h"

/// The ops that copy elements or make constants, and the indexing that all formulas share.
namespace gloam::onnx::reader {

/// Throws an Error that gives the shapes of the inputs, unless they `suit` the op.
void require(bool suit, const Call& call);

/// From 0, where negative numbers count from the end. Throws Error if there is no such axis.
int axis_in(const Dims& dims, std::int64_t axis);

/// The product of the extents from this axis on.
std::int64_t size_from(const Dims& dims, int axis);

/// The shape to which both can be repeated.
Dims broadcast(const Dims& a, const Dims& b);

/// Takes a position among some extents to one in another array.
class Walk {
 public:
  explicit Walk(std::int64_t first = 0) : first_(first) {}

  /// Each axis is inside the one before.
  void add(std::int64_t extent, std::int64_t stride);
  std::int64_t size() const { return size_; }
  std::int64_t operator()(std::int64_t position) const;

 private:
  std::int64_t first_;
  std::int64_t size_ = 1;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes_;
};

Walk repetition(const Dims& from, const Dims& to);
Element repeated(Meter& meter, const Array& array, const Dims& to);

/// `outputs_of` for these ops.
std::vector<Array> moved_or_made(const Call& call);

}  // namespace gloam::onnx::reader
