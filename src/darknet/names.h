#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/text_file.h"

namespace gloam::darknet {

/// Exactly `classes` names, from one on each line. A class without a name gets its number.
std::vector<std::string> parse_names(const TextFile& file, int classes, Warnings& warnings);

std::vector<std::string> read_names(const std::filesystem::path& path, int classes,
                                    Warnings& warnings);

/// As in AlexeyAB's fork, such a name hides its class from every output.
inline bool is_hidden(std::string_view name) {
  return name.starts_with("dont_show");
}

/// "0", "1", ….
std::vector<std::string> numbered_names(int classes);

/// The .names file with the cfg's own name, or else, with a warning, the only one in its folder.
std::optional<std::filesystem::path> names_beside(const std::filesystem::path& cfg,
                                                  Warnings& warnings);

}  // namespace gloam::darknet
