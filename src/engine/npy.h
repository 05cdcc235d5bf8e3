#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/tensor.h"

/// NumPy's .npy files of floating-point numbers.
namespace gloam::engine {

struct NpyArray {
  std::vector<int> extents;
  std::vector<float> values;

  /// Adds the tensor's values, in NCHW order.
  void append(const ConstView& tensor);
};

/// An array as a network's input.
struct Frames {
  bool has_time_axis = false;
  int count = 1;
  Shape shape;  ///< Of one frame.
};

NpyArray read_npy(const std::filesystem::path& path);

/// Throws an Error that names `file` unless the array is […], [batch, …] or [time, batch, …], where
/// the rest is one `sample`, with its three axes or flat.
Frames frames_of(const NpyArray& array, const Shape& sample, const std::string& file);

void write_npy(const std::filesystem::path& path, const NpyArray& array);
/// As [batch, channels, height, width].
void write_npy(const std::filesystem::path& path, const ConstView& tensor);

}  // namespace gloam::engine
