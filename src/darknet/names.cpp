#include "darknet/names.h"

#include "base/file.h"
#include "darknet/file_kind.h"

namespace gloam::darknet {

namespace fs = std::filesystem;

std::vector<std::string> parse_names(const TextFile& file, int classes, Warnings& warnings) {
  const int count = static_cast<int>(file.lines.size());
  if (count < classes) {
    warnings.add({file.name},
                 "{} names for the model's {} classes; the others are shown by their number, so "
                 "add their names, one on each line",
                 count, classes);
  } else if (count > classes) {
    warnings.add({file.name},
                 "{} names, but the model has {} classes; if these are another model's, give the "
                 "right file with --names or with names= in the .data file",
                 count, classes);
  }

  std::vector<std::string> names = numbered_names(classes);
  for (int index = 0; index < std::min(count, classes); ++index) {
    if (file.lines[index].empty()) {
      warnings.add(file.location(index),
                   "this blank line counts as class {}; remove it if that is not meant", index);
    } else {
      names[index] = file.lines[index];
    }
    if (has_undecoded_bytes(names[index])) {
      warnings.add(file.location(index), "this name is garbled; save the file as UTF-8");
    }
  }
  return names;
}

std::vector<std::string> read_names(const fs::path& path, int classes, Warnings& warnings) {
  constexpr std::string_view wanted = "a names file";
  const TextFile file = TextFile::read(path, wanted);
  if (const FileKind kind = kind_of(file); kind != FileKind::names && kind != FileKind::empty) {
    fail_wrong_kind(file, wanted);
  }
  return parse_names(file, classes, warnings);
}

std::vector<std::string> numbered_names(int classes) {
  std::vector<std::string> names(classes);
  for (int index = 0; index < classes; ++index) names[index] = std::to_string(index);
  return names;
}

std::optional<fs::path> names_beside(const fs::path& cfg, Warnings& warnings) {
  fs::path own = fs::path(cfg).replace_extension(".names");
  if (is_present(own)) return own;
  std::optional<fs::path> found;
  std::error_code unlistable;
  for (const auto& entry : fs::directory_iterator(cfg.parent_path() / ".", unlistable)) {
    if (entry.path().extension() != ".names") continue;
    if (found) return std::nullopt;
    found = entry.path().lexically_normal();
  }
  if (found) {
    warnings.add({found->string()},
                 "taking the class names from here, since there is no {}; --names chooses",
                 own.string());
  }
  return found;
}

}  // namespace gloam::darknet
