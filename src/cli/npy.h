#pragma once

#include <filesystem>
#include <vector>

#include "base/tensor_view.h"

/// NumPy's .npy files of float32 in C order.
namespace gloam::cli {

struct NpyArray {
  std::vector<int> extents;
  std::vector<float> values;
};

NpyArray read_npy(const std::filesystem::path& path);

/// As [batch, channels, height, width].
void write_npy(const std::filesystem::path& path, const ConstView& tensor);

}  // namespace gloam::cli
