#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "darknet/model.h"

namespace gloam::darknet {

/// Writes parameters of this model as its fork of Darknet would. The file is replaced whole or not
/// at all: if a value is not finite or the disk is full, it throws Error and the old file stays.
void write_weights(const std::filesystem::path& path, const Model& model,
                   std::span<const float> parameters, std::uint64_t seen, Warnings& warnings);

/// What `write_weights` would write.
std::string weights_bytes(const std::filesystem::path& path, const Model& model,
                          std::span<const float> parameters, std::uint64_t seen,
                          Warnings& warnings);

/// The values of an array that `is_transposed`, in the order in which they are saved.
std::vector<float> with_filters_first(std::span<const float> stored, const Shape& shape);

}  // namespace gloam::darknet
