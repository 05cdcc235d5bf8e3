// Writing a project's folder: its lists, links, label files and .data file.

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <set>
#include <span>

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "media/image/images.h"
#include "tools/project/classes.h"
#include "tools/project/dataset.h"
#include "tools/project/project_files.h"
#include "train/data/classification_set.h"

namespace gloam::project {
namespace {

/// A folder that appears whole or not at all. It is filled under a hidden name.
class NewFolder {
 public:
  explicit NewFolder(const fs::path& path) : path_(fs::weakly_canonical(fs::absolute(path))) {
    if (!path_.has_filename()) path_ = path_.parent_path();
    draft_ = path_.parent_path() / fmt::format(".gloam-init.{}.part", getpid());
    if (is_present(draft_)) {
      fail("{} is left from a run that was killed; remove it", draft_.string());
    }
    create_folder(draft_);
  }
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder() {
    std::error_code ignored;
    if (!draft_.empty()) fs::remove_all(draft_, ignored);
  }

  const fs::path& draft() const { return draft_; }

  void publish() {
    // This replaces nothing but an empty folder.
    std::error_code error;
    fs::rename(draft_, path_, error);
    if (error) {
      fail("cannot make {}: {}; name another with --output", path_.string(), error.message());
    }
    draft_.clear();
  }

 private:
  fs::path path_;
  fs::path draft_;
};

/// Calls `change(offset)` with the offset of the first sample of each pixel in the boxes.
template <class Change>
void for_pixels_in(std::span<const data::Object> objects, const Image& image,
                   const Change& change) {
  const auto ends = [](float centre, float size, int pixels) {
    const auto edge = [&](float at) {
      return std::clamp<std::int64_t>(std::lround(at * static_cast<float>(pixels)), 0, pixels);
    };
    return std::pair(edge(centre - size / 2), edge(centre + size / 2));
  };
  for (const data::Object& object : objects) {
    const auto [left, right] = ends(object.box.x, object.box.width, image.width);
    const auto [top, bottom] = ends(object.box.y, object.box.height, image.height);
    for (std::int64_t y = top; y < bottom; ++y) {
      for (std::int64_t x = left; x < right; ++x) {
        change((y * image.width + x) * channel_count(image.format));
      }
    }
  }
}

/// The sample's image with its crowds painted grey, except within its objects' boxes. A label file
/// cannot mark a region as unlabelled, so training would otherwise learn a crowd as background.
Image without_crowds(const Sample& sample, const ImageOptions& options) {
  constexpr std::uint8_t grey[] = {128, 128, 128, 255};
  const Image original = media::read_image(sample.image, options);
  const int channels = channel_count(original.format);
  Image painted = original;
  for_pixels_in(sample.crowds, original,
                [&](std::int64_t at) { std::copy_n(grey, channels, &painted.pixels[at]); });
  for_pixels_in(sample.objects, original, [&](std::int64_t at) {
    std::copy_n(&original.pixels[at], channels, &painted.pixels[at]);
  });
  return painted;
}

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

std::string label_text(std::span<const data::Object> objects) {
  std::string text;
  for (const data::Object& object : objects) {
    const auto& [x, y, width, height] = object.box;
    text += fmt::format("{} {} {} {} {}\n", object.class_id, x, y, width, height);
  }
  return text;
}

/// Gives each image a link in the project, beside which its label file can lie.
class Linker {
 public:
  Linker(const Dataset& set, fs::path project, fs::path folder)
      : set_(set), project_(std::move(project)), folder_(std::move(folder)) {}

  /// Returns the link's path within the project.
  fs::path link(const Sample& sample) {
    const fs::path folder = set_.is_for_classifier()
                                ? folder_ / std::to_string(sample.objects.front().class_id)
                                : folder_;
    create_folder(project_ / folder);
    fs::path path = folder / (free_stem(sample.image) + sample.image.extension().string());
    std::error_code error;
    if (sample.subset == Subset::train && !sample.crowds.empty()) {
      const bool is_jpeg = to_lower(path.extension().native()).starts_with(".jp");
      path.replace_extension(is_jpeg ? ".jpg" : ".png");
      media::write_image(project_ / path, without_crowds(sample, set_.images));
    } else {
      fs::create_symlink(sample.image, project_ / path, error);
    }
    if (error) {
      fail("cannot make a link to {}: {}; with --output, name a folder on a disk that takes links",
           sample.image.string(), error.message());
    }
    if (!set_.is_for_classifier()) {
      write_file((project_ / path).replace_extension(".txt"), label_text(sample.objects));
    }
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

  const Dataset& set_;
  fs::path project_;
  fs::path folder_;
  std::set<std::string> taken_;
  std::int64_t renamed_ = 0;
};

/// An image as the project's list has it.
struct Listed {
  fs::path path;
  const Sample* sample;
};

/// Writes a list like Darknet's `difficult`, whose paths serve only to find label files, and those
/// files into a folder of the list's name. Returns whether there is any such box.
template <class Boxes>
bool write_ignored(std::span<const Listed> images, const Boxes& boxes_of, const fs::path& project,
                   const std::string& name) {
  const auto has_none = [&](const Listed& image) { return boxes_of(*image.sample).empty(); };
  if (std::ranges::all_of(images, has_none)) return false;
  create_folder(project / name);
  std::string list;
  for (const auto& [image, sample] : images) {
    const fs::path path = name / image.filename();
    write_file((project / path).replace_extension(".txt"), label_text(boxes_of(*sample)));
    list += path.string() + '\n';
  }
  write_file(project / (name + ".txt"), list);
  return true;
}

/// The boxes that scoring neither requires nor punishes. Returns the lines for a .data file.
std::string write_ignored_lists(std::span<const Listed> images, const fs::path& project,
                                const std::string& name) {
  // Darknet knows no crowds, so they are difficult too.
  const auto difficult = [](const Sample& sample) {
    std::vector<data::Object> boxes = sample.difficult;
    boxes.insert(boxes.end(), sample.crowds.begin(), sample.crowds.end());
    return boxes;
  };
  std::string lines;
  if (write_ignored(images, difficult, project, name + "_difficult")) {
    lines += fmt::format("difficult = {}_difficult.txt\n", name);
  }
  if (write_ignored(images, std::mem_fn(&Sample::crowds), project, name + "_crowds")) {
    lines += fmt::format("crowds = {}_crowds.txt\n", name);
  }
  return lines;
}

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

void require_free_folder(const fs::path& path) {
  std::error_code error;
  if (fs::exists(fs::symlink_status(path, error))) {
    // The shell would be left in a folder that has been replaced.
    const bool is_spare = fs::is_directory(path, error) && fs::is_empty(path, error) &&
                          !fs::equivalent(path, ".", error);
    if (!is_spare) {
      fail("{} already exists, and nothing is overwritten; name a new folder with --output",
           path.string());
    }
  }
  require_writable_folder(path);
}

std::string project_name(const fs::path& folder) {
  const fs::path whole = (fs::absolute(folder) / "").lexically_normal().parent_path();
  const std::string name = safe_name(whole.filename().string());
  return name.empty() ? "obj" : name;
}

bool write_project(const fs::path& folder, const ProjectFiles& files, const Dataset& set,
                   Diagnostics& warnings) {
  const std::string& name = files.name;
  const bool is_in_place = can_stay_in_place(set);
  NewFolder made(folder);
  const fs::path& draft = made.draft();

  // Paths are looked for in the working folder first, where a plain train.txt may be another.
  std::string data = fmt::format("classes = {}\n", set.names.size());
  Linker linker(set, draft, name + "_images");
  for (const auto& [subset, key] :
       {std::pair(Subset::train, "train"), std::pair(Subset::valid, "valid"),
        std::pair(Subset::test, "test")}) {
    std::vector<Listed> images;
    std::string list;
    for (const Sample& sample : set.samples) {
      if (sample.subset != subset) continue;
      images.push_back({is_in_place ? sample.image : linker.link(sample), &sample});
      list += images.back().path.string() + '\n';
    }
    if (list.empty()) continue;
    require_readable_list(list, key);
    write_file(draft / fmt::format("{}_{}.txt", name, key), list);
    data += fmt::format("{1} = {0}_{1}.txt\n", name, key);
    if (subset == Subset::train) continue;
    const std::string ignored = write_ignored_lists(images, draft, fmt::format("{}_{}", name, key));
    if (subset == Subset::valid) data += ignored;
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
  for (const auto& [other, bytes] : files.others) write_file(draft / other, bytes);
  write_file(draft / project_marker, "");
  create_folder(draft / "backup");
  made.publish();
  return is_in_place;
}

}  // namespace gloam::project
