#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "darknet/model.h"

namespace gloam::darknet {

/// Writes parameters of this model as its fork of Darknet would. The file is replaced whole or not
/// at all: if a value is not finite or the disk is full, it throws Error and the old file stays.
void write_weights(const std::filesystem::path& path, const Model& model,
                   std::span<const float> parameters, std::uint64_t seen, Warnings& warnings);

}  // namespace gloam::darknet
