#pragma once

#include <filesystem>
#include <vector>

#include "train/losses/loss.h"

namespace gloam::debug {

/// A Darknet label file: for each object a line of class, x, y, width and height, where the box is
/// a centre and a size in fractions of the image. Throws an Error at any other line.
std::vector<train::Object> read_labels(const std::filesystem::path& path, int classes);

}  // namespace gloam::debug
