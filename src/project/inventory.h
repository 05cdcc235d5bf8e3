#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gloam::project {

namespace fs = std::filesystem;

/// An empty file of this name marks a folder that `gloam init` made, which is no part of the data.
constexpr std::string_view project_marker = ".gloam-project";

/// The files in a folder and in all below it, in order. Hidden ones are left out.
struct Inventory {
  fs::path root;  ///< Absolute, like all these paths.
  std::vector<fs::path> images;
  std::vector<fs::path> others;

  static Inventory of(const fs::path& folder);

  /// Takes an extension such as ".xml", and finds it in any letter case.
  std::vector<fs::path> with_extension(std::string_view extension) const;
  /// The start of each file tells what it is. One that cannot be read has an empty start.
  static std::string start_of(const fs::path& file);
};

/// Finds images by names that other files give them. Such a name seldom holds as a path: it was
/// written on another machine, or lacks the folder or the extension.
class ImageIndex {
 public:
  explicit ImageIndex(std::span<const fs::path> images);

  bool has_stem(const fs::path& file) const { return by_stem_.contains(file.stem().string()); }

  /// The places of the images that fit best. Among those of that name, they have most of the
  /// written path, and then most in common with the path of the file that names them.
  std::vector<std::size_t> find(std::string_view written, const fs::path& naming_file) const;

 private:
  std::span<const fs::path> images_;
  std::map<std::string, std::vector<std::size_t>> by_stem_;
};

/// Backslashes become slashes.
fs::path written_path(std::string_view written);

}  // namespace gloam::project
