#include "project/project.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/encoding.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/output.h"
#include "base/printable.h"
#include "base/text.h"
#include "data/class_matcher.h"
#include "project/class_list.h"
#include "project/inventory.h"
#include "project/new_folder.h"

namespace gloam::project {
namespace {

std::string safe_name(std::string_view name) {
  constexpr std::size_t longest = 100;
  std::string safe;
  for (const unsigned char letter : name.substr(0, longest)) {
    const bool is_safe = (letter < 0x80 && std::isalnum(letter) != 0) || letter == '-';
    if (is_safe || (!safe.empty() && !safe.ends_with('_'))) safe += is_safe ? letter : '_';
  }
  if (safe.ends_with('_')) safe.pop_back();
  return safe.substr(std::min(safe.find_first_not_of("-_"), safe.size()));
}

/// Whether a line of a text file gives back just this.
bool fits_in_a_line(const std::string& text) {
  return text == printable(text) && text == to_utf8(text) && text.find('\\') == std::string::npos;
}

/// What marks each class in a path: its folder's name, or for a link its number.
std::vector<std::string> class_labels(const Dataset& set, bool is_in_place) {
  std::vector<std::string> labels;
  labels.reserve(set.names.size());
  for (const std::string& name : set.names) {
    labels.push_back(fmt::format("/{}/", is_in_place ? name : std::to_string(labels.size())));
  }
  return labels;
}

bool can_stay_in_place(const Dataset& set) {
  const auto is_listable = [](const Sample& sample) { return fits_in_a_line(sample.image); };
  if (!std::ranges::all_of(set.samples, is_listable)) return false;
  if (!set.is_for_classifier()) return set.has_usable_labels;
  const data::ClassMatcher matcher(class_labels(set, true));
  return std::ranges::all_of(set.samples, [&](const Sample& sample) {
    return matcher.candidates(sample.image.native()) ==
           std::vector{sample.objects.front().class_id};
  });
}

/// Gives each image a link in the project, beside which its label file can lie.
class Linker {
 public:
  Linker(fs::path project, fs::path folder)
      : project_(std::move(project)), folder_(std::move(folder)) {}

  /// Returns the link's path within the project.
  fs::path link(const Sample& sample, bool is_for_classifier) {
    const fs::path folder =
        is_for_classifier ? folder_ / std::to_string(sample.objects.front().class_id) : folder_;
    create_folder(project_ / folder);
    const fs::path path = folder / (free_stem(sample.image) + sample.image.extension().string());
    std::error_code error;
    fs::create_symlink(sample.image, project_ / path, error);
    if (error) {
      fail("cannot make a link to {}: {}; with --output, name a folder on a disk that takes links",
           sample.image.string(), error.message());
    }
    if (is_for_classifier) return path;
    std::string labels;
    for (const data::Object& object : sample.objects) {
      const auto& [x, y, width, height] = object.box;
      labels += fmt::format("{} {} {} {} {}\n", object.class_id, x, y, width, height);
    }
    write_file((project_ / path).replace_extension(".txt"), labels);
    return path;
  }

 private:
  std::string free_stem(const fs::path& image) {
    const std::string stem = safe_name(image.stem().string());
    std::string free = stem;
    // Some disks do not tell upper case from lower.
    while (free.empty() || !taken_.insert(to_lower(free)).second) {
      free = fmt::format("{}_{}", stem, ++renamed_);
    }
    return free;
  }

  fs::path project_;
  fs::path folder_;
  std::set<std::string> taken_;
  std::int64_t renamed_ = 0;
};

void require_readable_list(const std::string& list, std::string_view key) {
  if (std::ssize(list) <= limits::text_file_bytes &&
      std::ranges::count(list, '\n') <= limits::text_file_lines) {
    return;
  }
  fail(
      "the {} list would be past the limit of {} MiB and {} lines for a text file; use fewer "
      "images, or give their folder a shorter path",
      key, limits::text_file_bytes >> 20, limits::text_file_lines);
}

}  // namespace

std::string project_name(const fs::path& folder) {
  const fs::path whole = (fs::absolute(folder) / "").lexically_normal().parent_path();
  const std::string name = safe_name(whole.filename().string());
  return name.empty() ? "obj" : name;
}

bool write_project(const fs::path& folder, const ProjectFiles& files, const Dataset& set,
                   Warnings& warnings) {
  const std::string& name = files.name;
  const bool is_in_place = can_stay_in_place(set);
  NewFolder made(folder);
  const fs::path& draft = made.draft();

  // Paths are looked for in the working folder first, where a plain train.txt may be another.
  std::string data = fmt::format("classes = {}\n", set.names.size());
  Linker linker(draft, name + "_images");
  for (const auto& [part, key] : {std::pair(Part::train, "train"), std::pair(Part::valid, "valid"),
                                  std::pair(Part::test, "test")}) {
    std::string list;
    for (const Sample& sample : set.samples) {
      if (sample.part != part) continue;
      list += (is_in_place ? sample.image : linker.link(sample, set.is_for_classifier())).string();
      list += '\n';
    }
    if (list.empty()) continue;
    require_readable_list(list, key);
    write_file(draft / fmt::format("{}_{}.txt", name, key), list);
    data += fmt::format("{1} = {0}_{1}.txt\n", name, key);
  }

  write_file(draft / (name + ".names"), names_file_text(set.names, warnings));
  data += fmt::format("names = {}.names\n", name);
  if (set.is_for_classifier()) {
    std::string labels;
    for (const std::string& label : class_labels(set, is_in_place)) labels += label + '\n';
    write_file(draft / (name + ".labels"), labels);
    data += fmt::format("labels = {}.labels\ntop = {}\n", name, set.names.size() > 10 ? 5 : 1);
  }
  write_file(draft / (name + ".data"), data + "backup = backup\n");
  write_file(draft / (name + ".cfg"), files.cfg);
  if (!files.backbone.empty()) write_file(draft / files.backbone_name, files.backbone);
  write_file(draft / project_marker, "");
  create_folder(draft / "backup");
  made.publish();
  return is_in_place;
}

}  // namespace gloam::project
