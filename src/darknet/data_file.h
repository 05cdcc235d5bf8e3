#pragma once

#include <filesystem>

#include "darknet/section.h"

namespace gloam::darknet {

/// A .data file: the paths and settings of a data set.
Section read_data_file(const std::filesystem::path& path, Warnings& warnings);

/// The file of class names that a .data file gives, or Darknet's default. A classifier's `labels`
/// serve as names where there are no others.
std::filesystem::path names_file(const Section& data, bool is_classifier);

/// Warns if the .data file's `classes` is not the model's.
void check_classes(const Section& data, int classes, const Location& defined_at,
                   Warnings& warnings);

}  // namespace gloam::darknet
