// A .txt file for each image, beside it or under labels/: Darknet and Ultralytics, and the YOLO
// exports of LabelImg, CVAT, Label Studio and Roboflow.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "darknet/names.h"
#include "data/labels.h"
#include "project/data_yaml.h"
#include "project/parts.h"

namespace gloam::project {
namespace {

constexpr std::size_t label_numbers = 5;

/// The topmost file of names. Exports often have a copy in each part's folder.
std::optional<TextFile> find_names_file(const Reading& reading) {
  std::vector<fs::path> found;
  std::ranges::copy_if(reading.files.others, std::back_inserter(found), [&](const fs::path& file) {
    const std::string name = to_lower(file.filename().string());
    const bool is_usual = name == "classes.txt" || name == "labels.txt" || name == "names.txt";
    return name.ends_with(".names") || name == "_darknet.labels" ||
           (is_usual && !reading.images.has_stem(file));
  });
  const auto depth = [](const fs::path& file) { return std::distance(file.begin(), file.end()); };
  std::ranges::stable_sort(found, {}, depth);
  std::optional<TextFile> names;
  for (const fs::path& file : found) {
    if (depth(file) > depth(found.front())) break;
    TextFile next = TextFile::read(file, "a names file");
    if (names && names->lines != next.lines) {
      fail_at({next.name},
              "these class names differ from those in {}, so one number may mean two classes; "
              "renumber the labels to suit one file, and remove the other",
              names->name);
    }
    if (!next.lines.empty()) names = std::move(next);
  }
  return names;
}

/// The label files that are not where training would look, by their images.
std::map<fs::path, fs::path> labels_elsewhere(const Reading& reading) {
  std::set<fs::path> usual;
  for (const fs::path& image : reading.files.images) {
    for (const fs::path& file : data::label_paths(image)) usual.insert(file);
  }
  std::map<fs::path, fs::path> found;
  for (const fs::path& file : label_files(reading.files, reading.images)) {
    if (usual.contains(file)) continue;
    const std::vector<std::size_t> images =
        reading.images.find(file.stem().string() + ".jpg", file);
    for (const std::size_t image : images) found.emplace(reading.files.images[image], file);
  }
  return found;
}

/// A line with keypoints after its box, or with an outline or a turned box's corners in place of
/// one, as the line of that box. Nothing for any other line.
std::optional<std::string> as_box(std::string_view line, bool has_keypoints) {
  const std::vector<std::string_view> words = words_in(line);
  if (words.size() <= label_numbers) return std::nullopt;
  if (has_keypoints) {
    return fmt::format("{}", fmt::join(std::span(words).first(label_numbers), " "));
  }
  if (words.size() % 2 == 0) return std::nullopt;
  std::array<std::vector<double>, 2> axes;
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::optional<double> number = parse_number(words[index]);
    // Such as a track's number, or a keypoint's visibility. An outline sticks out only a little.
    if (!number || std::abs(*number - 0.5) >= 1.5) return std::nullopt;
    axes[(index - 1) % 2].push_back(*number);
  }
  const auto [left, right] = std::ranges::minmax(axes[0]);
  const auto [top, bottom] = std::ranges::minmax(axes[1]);
  return fmt::format("{} {} {} {} {}", words.front(), (left + right) / 2, (top + bottom) / 2,
                     right - left, bottom - top);
}

class LabelReader {
 public:
  LabelReader(const Reading& reading, int classes, bool has_keypoints)
      : reading_(reading),
        rules_{classes > 0 ? classes : limits::classes},
        has_keypoints_(has_keypoints),
        elsewhere_(labels_elsewhere(reading)) {}

  /// Says whether the image has a label file.
  bool read(Sample& sample) {
    const std::vector<fs::path> usual = data::label_paths(sample.image);
    const auto present = std::ranges::find_if(usual, is_present);
    const auto other = elsewhere_.find(sample.image);
    if (present == usual.end() && other == elsewhere_.end()) return false;
    if (present == usual.end()) has_moved_ = true;
    reading_.problems.attempt([&] {
      TextFile file =
          TextFile::read(present != usual.end() ? *present : other->second, "a label file");
      for (std::size_t index = 0; index < file.lines.size(); ++index) {
        if (!file.lines[index].empty()) line_lengths_.insert(words_in(file.lines[index]).size());
        std::optional<std::string> box = as_box(file.lines[index], has_keypoints_);
        if (!box) continue;
        file.lines[index] = std::move(*box);
        if (reduced_++ == 0) first_reduced_ = file.location(index);
      }
      sample.objects = parse_labels(file, rules_, reading_.warnings, reading_.problems);
    });
    return true;
  }

  /// Says whether the files serve as they are.
  bool finish() const {
    // No set has only triangles for outlines.
    if (reduced_ > 0 && !has_keypoints_ && line_lengths_ == std::set{label_numbers + 2}) {
      reading_.problems.add(
          first_reduced_,
          "every line has 7 numbers, but a label is class, x, y, width and height; "
          "remove any score and track");
    } else if (reduced_ > 0) {
      reading_.warnings.add(
          first_reduced_, "{} labels have {}; only their boxes are used{}", reduced_,
          has_keypoints_ ? "keypoints" : "an outline's points",
          has_keypoints_ ? "" : ". If these are keypoints, add kpt_shape to a data.yaml");
    }
    return reduced_ == 0 && !has_moved_;
  }

 private:
  const Reading& reading_;
  data::LabelRules rules_;
  bool has_keypoints_;
  std::map<fs::path, fs::path> elsewhere_;
  bool has_moved_ = false;
  std::int64_t reduced_ = 0;
  std::set<std::size_t> line_lengths_;  ///< In numbers.
  Location first_reduced_;
};

/// An image without a label file shows no object, as in training. But a folder without any holds
/// something else, such as masks or a contest's test images, unless a data.yaml trains on it.
void read_all_labels(Dataset& set, LabelReader& reader, bool is_listed, Warnings& warnings) {
  std::map<fs::path, std::int64_t> labelled;
  std::vector<const Sample*> unlabelled;
  for (Sample& sample : set.samples) {
    const bool has_file = reader.read(sample);
    labelled[sample.image.parent_path()] += has_file ? 1 : 0;
    if (!has_file) unlabelled.push_back(&sample);
  }
  const auto is_other = [&](const Sample& sample) {
    return labelled[sample.image.parent_path()] == 0 && (!is_listed || sample.part != Part::train);
  };
  std::set<fs::path> skipped;
  for (const Sample* const sample : unlabelled) {
    if (!is_other(*sample)) {
      warnings.add({sample->image},
                   "this image has no label file, so it counts as showing no object; if it shows "
                   "some, label it or move it away");
    } else if (skipped.insert(sample->image.parent_path()).second) {
      warnings.add({sample->image.parent_path()},
                   "skipping this folder, where no image has a label file; if they show no object, "
                   "give each an empty one");
    }
  }
  std::erase_if(set.samples, is_other);
  set.has_usable_labels = reader.finish();
}

void warn_of_labels_without_images(const Reading& reading) {
  for (const fs::path& file : reading.files.with_extension(".txt")) {
    if (reading.images.has_stem(file)) continue;
    const std::string start = Inventory::start_of(file);
    const auto words = words_in(trim(std::string_view(start).substr(0, start.find('\n'))));
    const auto is_number = [](std::string_view word) { return parse_number(word).has_value(); };
    if (words.size() < label_numbers || !std::ranges::all_of(words, is_number)) continue;
    reading.warnings.add(
        {file}, "skipping these labels, since no image has their name; put it there to use them");
  }
}

void number_classes(Dataset& set, const Reading& reading) {
  int classes = 0;
  for (const Sample& sample : set.samples) {
    for (const data::Object& one : sample.objects) classes = std::max(classes, one.class_id + 1);
  }
  set.names = darknet::numbered_names(classes);
  reading.warnings.add({reading.files.root},
                       "there is no data.yaml, classes.txt or .names file, so the classes go by "
                       "their numbers; give their names with --names FILE");
}

}  // namespace

std::vector<fs::path> label_files(const Inventory& files, const ImageIndex& images) {
  std::vector<fs::path> found = files.with_extension(".txt");
  std::erase_if(found, [&](const fs::path& file) { return !images.has_stem(file); });
  return found;
}

Dataset read_label_layout(const Reading& reading) {
  DataYaml yaml = read_data_yaml(reading).value_or(DataYaml());
  reading.problems.throw_if_any();
  Dataset set{.layout = Layout::labels, .names = yaml.names, .samples = std::move(yaml.samples)};
  if (reading.names) {
    set.names = reading.names->lines;
  } else if (const auto file = set.names.empty() ? find_names_file(reading) : std::nullopt) {
    set.names = file->lines;
  }
  const bool is_listed = !set.samples.empty();
  if (!is_listed) {
    for (const fs::path& image : reading.files.images) {
      set.samples.push_back({image, part_of_folders(image, reading.files.root)});
    }
  }
  LabelReader reader(reading, static_cast<int>(set.names.size()), yaml.has_keypoints);
  read_all_labels(set, reader, is_listed, reading.warnings);
  warn_of_labels_without_images(reading);
  if (set.names.empty()) number_classes(set, reading);
  if (!is_listed) assign_listed_parts(reading.files, set, reading.warnings);
  reading.measure(set.samples);
  return set;
}

}  // namespace gloam::project
