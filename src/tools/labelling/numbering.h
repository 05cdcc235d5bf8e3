#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tools/labelling/formats.h"

namespace gloam::labelling {

/// The numbers that a data set's YOLO labels give the model's classes.
struct Numbering {
  /// The names file or YAML file that says so.
  fs::path file;
  /// For each of the model's classes. It is negative for one that the file lacks.
  std::vector<int> numbers;
};

/// Finds the class names that a folder's YOLO labels already have.
class NamesFiles {
 public:
  NamesFiles(const Folder& folder, Job& job);

  /// For the labels in this folder, or null if they have no names. Throws Error if those include
  /// none of the model's, or if several files could be meant.
  const Numbering* numbering_in(const fs::path& labels);

 private:
  std::optional<Numbering> find(const fs::path& labels) const;
  std::optional<Numbering> choose(const std::vector<fs::path>& files) const;
  Numbering match(const fs::path& file, const std::vector<std::string>& names) const;

  const Folder& folder_;
  Job& job_;
  std::map<fs::path, std::optional<Numbering>> found_;
};

}  // namespace gloam::labelling
