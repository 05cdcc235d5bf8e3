#include "tools/labelling/numbering.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/base/text_file.h"
#include "tools/project/formats.h"
#include "tools/validate/class_matching.h"

namespace gloam::labelling {
namespace {

std::vector<fs::path> names_files_in(const fs::path& place, const Folder& folder) {
  std::vector<fs::path> files;
  std::error_code unlistable;
  for (const fs::directory_entry& entry : fs::directory_iterator(place, unlistable)) {
    if (folder.images.is_names_file(entry.path())) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

/// Whether a folder's name says that its data set starts further up, as Darknet's data/obj does.
bool is_part_of_set(const fs::path& folder) {
  const std::string name = to_lower(folder.filename().native());
  return project::subset_named(name) != project::Subset::unassigned || name == "images" ||
         name == "img" || name == "obj";
}

}  // namespace

NamesFiles::NamesFiles(const Folder& folder, Job& job) : folder_(folder), job_(job) {}

const Numbering* NamesFiles::numbering_in(const fs::path& labels) {
  if (!found_.contains(labels)) found_.emplace(labels, find(labels));
  const std::optional<Numbering>& numbering = found_.at(labels);
  return numbering ? &*numbering : nullptr;
}

/// As in `gloam init`, a YAML file comes first, then the nearest names file, and then the topmost.
std::optional<Numbering> NamesFiles::find(const fs::path& labels) const {
  std::vector<fs::path> places{labels};
  while (places.back().has_relative_path() &&
         (project::depth_of(places.back()) > project::depth_of(folder_.files.root) ||
          is_part_of_set(places.back()))) {
    places.push_back(places.back().parent_path());
  }
  for (const fs::path& place : places) {
    if (const std::optional<fs::path> yaml = project::yaml_above(place / "images")) {
      return match(*yaml, project::names_in_yaml_above(place / "images"));
    }
  }
  for (const fs::path& place : places) {
    if (auto numbering = choose(names_files_in(place, folder_))) return numbering;
  }
  std::vector<fs::path> others;
  std::ranges::copy_if(folder_.files.others, std::back_inserter(others),
                       [&](const fs::path& file) { return folder_.images.is_names_file(file); });
  return choose(others);
}

/// Darknet's data/ folder has the names of several models, so the model's own settle a doubt.
std::optional<Numbering> NamesFiles::choose(const std::vector<fs::path>& files) const {
  std::vector<TextFile> read;
  for (const fs::path& file : files) {
    // It may have to be written, which no input of the run may be.
    if (std::error_code gone; fs::is_empty(file, gone)) continue;
    TextFile names = TextFile::read(shown(file), "a names file");
    if (names.lines == job_.names) return match(file, names.lines);
    if (!names.lines.empty()) read.push_back(std::move(names));
  }
  if (read.empty()) return std::nullopt;
  for (const TextFile& other : read) {
    if (other.lines == read.front().lines) continue;
    fail_at({other.name},
            "these class names differ from those in {}, so new labels could be numbered by either; "
            "remove one, or give --save_labels voc",
            read.front().name);
  }
  return match(fs::absolute(read.front().name), read.front().lines);
}

Numbering NamesFiles::match(const fs::path& file, const std::vector<std::string>& names) const {
  Numbering numbering{file, validate::match_names(job_.names, names)};
  if (std::ranges::count(numbering.numbers, validate::no_match) == std::ssize(job_.names)) {
    fail_at({shown(file)},
            "the labels here have the classes {}, but the model has {}; give it these names with "
            "--names if they are its classes, or label a copy of the images in another folder",
            validate::some_names(names), validate::some_names(job_.names));
  }
  return numbering;
}

}  // namespace gloam::labelling
