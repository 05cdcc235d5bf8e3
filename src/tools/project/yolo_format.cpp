// A .txt file for each image, beside it or under labels/: Darknet and Ultralytics, and the YOLO
// exports of LabelImg, CVAT, Label Studio and Roboflow.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "darknet/names.h"
#include "tools/project/classes.h"
#include "tools/project/formats.h"
#include "tools/project/image_matching.h"
#include "train/data/detection_set.h"

namespace gloam::project {
namespace {

std::vector<fs::path> names_files(const Reading& reading) {
  std::vector<fs::path> found;
  std::ranges::copy_if(reading.files.others, std::back_inserter(found),
                       [&](const fs::path& file) { return reading.images.is_names_file(file); });
  return found;
}

constexpr std::size_t label_numbers = 5;
constexpr std::size_t rotated_box_numbers = 9;

/// Empty if there is no names file. Exports often have a copy in each subset's folder, and it
/// throws Error if those differ.
std::vector<std::string> topmost_names(const Reading& reading) {
  std::vector<fs::path> found = names_files(reading);
  std::ranges::stable_sort(found, {}, depth_of);
  std::optional<TextFile> names;
  for (const fs::path& file : found) {
    if (depth_of(file) > depth_of(found.front())) break;
    TextFile next = TextFile::read(file, "a names file");
    if (names && names->lines != next.lines) {
      fail_at({next.name},
              "these class names differ from those in {}, so one number may mean two classes; "
              "renumber the labels to suit one file, and remove the other",
              names->name);
    }
    if (!next.lines.empty()) names = std::move(next);
  }
  return names ? names->lines : std::vector<std::string>();
}

/// Throws Error if the names file that is nearest to some labels gives their class another name
/// than the set does. Batches that were labelled apart may each number the classes in their own
/// way.
void require_nearest_names(const Dataset& set, const Reading& reading) {
  std::map<fs::path, TextFile> by_folder;
  for (const fs::path& file : names_files(reading)) {
    by_folder.emplace(file.parent_path(), TextFile::read(file, "a names file"));
  }
  for (const Sample& sample : set.samples) {
    fs::path folder = fs::path(sample.labelled_at.file).parent_path();
    while (folder.has_relative_path() && !by_folder.contains(folder)) folder = folder.parent_path();
    if (!folder.has_relative_path()) continue;
    const TextFile& nearest = by_folder.at(folder);
    for (const data::Object& object : sample.objects) {
      const int id = object.class_id;
      if (id >= std::ssize(nearest.lines)) continue;
      const std::string& name = nearest.lines[id];
      // Folding is slow, and seldom needed.
      if (name == set.names[id] || folded(name) == folded(set.names[id])) continue;
      fail_at(nearest.location(id),
              "class {} is '{}' here, but '{}' in another file of names; renumber the labels to "
              "suit one file and remove the other, or give the right one with --names",
              id, excerpt(name), excerpt(set.names[id]));
    }
  }
}

std::set<fs::path> usual_label_files(const Inventory& files) {
  std::set<fs::path> usual;
  for (const fs::path& image : files.images) {
    for (const fs::path& file : data::label_paths(image)) usual.insert(file);
  }
  return usual;
}

/// The label files that are not where training would look, by their images. Where others are, these
/// may be a model's output. Then they count only for a subset's folder that has no others, or if
/// just their letter case is wrong.
std::map<fs::path, fs::path> labels_elsewhere(std::span<const Sample> samples,
                                              const Reading& reading) {
  const std::set<fs::path> usual = usual_label_files(reading.files);
  std::set<fs::path> served_folders;
  std::set<fs::path> subset_folders;
  for (const Sample& sample : samples) {
    const fs::path folder = sample.image.parent_path();
    if (!served_folders.contains(folder) && has_usual_label(sample.image)) {
      served_folders.insert(folder);
    }
    if (sample.subset == Subset::train || sample.subset == Subset::valid) {
      subset_folders.insert(folder);
    }
  }
  std::vector<Claim> claims;
  for (const fs::path& file : yolo_files(reading.files, reading.images)) {
    if (usual.contains(file)) continue;
    const std::string name = file.stem();
    std::vector<Match> found = reading.images.find(name, file);
    std::erase_if(found, [&](const Match& match) {
      const fs::path& image = reading.files.images[match.image];
      const fs::path folder = image.parent_path();
      if (!served_folders.contains(folder)) {
        return !served_folders.empty() && !subset_folders.contains(folder);
      }
      return std::ranges::none_of(data::label_paths(image), [&](const fs::path& own) {
        return own.parent_path() == file.parent_path();
      });
    });
    if (found.empty() && !served_folders.empty()) continue;
    if (const auto claim = only_image(found, name, {file}, reading)) claims.push_back(*claim);
  }
  const auto agree = [&](std::size_t one, std::size_t other) {
    return Inventory::start_of(claims[one].where.file) ==
           Inventory::start_of(claims[other].where.file);
  };
  std::map<fs::path, fs::path> found;
  for (const std::size_t place : resolve_claims(claims, agree, reading)) {
    found.emplace(reading.files.images[claims[place].match.image], claims[place].where.file);
  }
  return found;
}

/// The box of a line with keypoints after its box, or with a polygon or a rotated box's corners in
/// place of one. Nothing for any other line.
std::optional<data::LabelNumbers> box_of(std::span<const std::string_view> words,
                                         bool has_keypoints) {
  if (words.size() <= label_numbers) return std::nullopt;
  if (!has_keypoints && words.size() % 2 == 0) return std::nullopt;
  std::vector<double> numbers;
  for (const std::string_view word : has_keypoints ? words.first(label_numbers) : words) {
    const std::optional<double> number = parse_number(word);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (has_keypoints) return {{numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]}};

  std::array<std::vector<double>, 2> axes;
  for (std::size_t index = 1; index < numbers.size(); ++index) {
    // Such as a track's number, or a keypoint's visibility. A polygon sticks out only a little.
    if (std::abs(numbers[index] - 0.5) >= 1.5) return std::nullopt;
    axes[(index - 1) % 2].push_back(numbers[index]);
  }
  const auto [left, right] = std::ranges::minmax(axes[0]);
  const auto [top, bottom] = std::ranges::minmax(axes[1]);
  return {{numbers[0], (left + right) / 2, (top + bottom) / 2, right - left, bottom - top}};
}

/// Whether a line can be a box and then points within it, or at 0 if they are hidden.
bool may_have_keypoints(std::span<const std::string_view> words) {
  std::vector<double> numbers;
  for (const std::string_view word : words) numbers.push_back(parse_number(word).value_or(0));
  for (std::size_t index = label_numbers; index < numbers.size(); ++index) {
    const std::size_t axis = (index - label_numbers) % 2;
    const bool is_within = std::abs(numbers[index] - numbers[1 + axis]) <= numbers[3 + axis] / 2;
    if (!is_within && numbers[index] != 0) return false;
  }
  return true;
}

class LabelReader {
 public:
  LabelReader(const Reading& reading, const Dataset& set, bool has_keypoints)
      : reading_(reading),
        rules_{set.names.empty() ? limits::classes : static_cast<int>(set.names.size())},
        has_keypoints_(has_keypoints),
        elsewhere_(labels_elsewhere(set.samples, reading)) {}

  /// Returns whether the image has a label file.
  bool read(Sample& sample) {
    const std::vector<fs::path> usual = data::label_paths(sample.image);
    const auto present = std::ranges::find_if(usual, is_present);
    const auto other = elsewhere_.find(sample.image);
    if (present == usual.end() && other == elsewhere_.end()) return false;
    if (present == usual.end()) has_moved_ = true;
    const fs::path& path = present != usual.end() ? *present : other->second;
    sample.labelled_at = {path};
    if (const auto [owner, is_new] = owners_.emplace(path, sample.image); !is_new) {
      reading_.diagnostics.error(
          {path},
          "these labels may be those of {} or of {}; rename one, or move it out of the folder",
          owner->second.string(), sample.image.string());
    }
    reading_.diagnostics.attempt(
        [&] {
          const TextFile file = TextFile::read(path, "a label file");
          for (const fs::path& second : usual) {
            if (second != path && is_present(second) &&
                TextFile::read(second, "a label file").lines != file.lines) {
              fail_at({path}, "these labels differ from those in {}; remove the wrong ones",
                      second.string());
            }
          }
          std::map<std::size_t, data::LabelNumbers> boxes;
          for (std::size_t index = 0; index < file.lines.size(); ++index) {
            const std::vector<std::string_view> words = words_in(file.lines[index]);
            if (!words.empty()) line_lengths_.insert(words.size());
            const std::optional<data::LabelNumbers> box = box_of(words, has_keypoints_);
            if (!box) continue;
            boxes[index] = *box;
            fit_keypoints_ = fit_keypoints_ && may_have_keypoints(words);
            if (reduced_++ == 0) first_reduced_ = file.location(index);
          }
          sample.objects = parse_labels(file, rules_, reading_.diagnostics, boxes);
        },
        "label file");
    return true;
  }

  bool has_read(const fs::path& file) const { return owners_.contains(file); }

  /// Returns whether training can use the files as they are.
  bool finish() const {
    // No set has only triangles for polygons.
    if (reduced_ > 0 && !has_keypoints_ && line_lengths_ == std::set{label_numbers + 2}) {
      reading_.diagnostics.error(
          first_reduced_,
          "every line has 7 numbers, but a label is class, x, y, width and height; "
          "remove any score and track");
    } else if (reduced_ > 0 && !has_keypoints_ && fit_keypoints_ && line_lengths_.size() == 1 &&
               !line_lengths_.contains(rotated_box_numbers)) {
      reading_.diagnostics.error(
          first_reduced_,
          "these labels may be polygons, or boxes with keypoints; for keypoints "
          "add kpt_shape to a data.yaml, and otherwise export boxes");
    } else if (reduced_ > 0) {
      reading_.diagnostics.warn(first_reduced_, "{} labels have {}; only their boxes are used",
                                reduced_, has_keypoints_ ? "keypoints" : "a polygon's points");
    }
    return reduced_ == 0 && !has_moved_;
  }

 private:
  const Reading& reading_;
  data::LabelRules rules_;
  bool has_keypoints_;
  std::map<fs::path, fs::path> elsewhere_;
  std::map<fs::path, fs::path> owners_;  ///< The image of each file that was read.
  bool has_moved_ = false;
  bool fit_keypoints_ = true;
  std::int64_t reduced_ = 0;
  std::set<std::size_t> line_lengths_;  ///< In numbers.
  Location first_reduced_;
};

/// Images that Darknet and gloam leave in the folder where they run.
bool is_program_output(const fs::path& image) {
  const std::string stem = image.stem();
  return stem == "predictions" || stem.starts_with("chart") || stem.starts_with("contact_sheet");
}

std::vector<fs::path> unread_label_files(const Reading& reading, const LabelReader& reader) {
  // Scoring leaves out the other subsets, whose labels are no strays.
  std::set<fs::path> owned;
  if (reading.options.scoring) owned = usual_label_files(reading.files);
  std::vector<fs::path> files = reading.files.with_extension(".txt");
  std::erase_if(files, [&](const fs::path& file) {
    return reader.has_read(file) || owned.contains(file) ||
           !has_box_numbers(Inventory::start_of(file));
  });
  return files;
}

void warn_of_labels_without_images(std::span<const fs::path> unread, const Dataset& set,
                                   const Reading& reading) {
  std::set<fs::path> used_folders;
  for (const Sample& sample : set.samples) {
    used_folders.insert(fs::path(sample.labelled_at.file).parent_path());
  }
  for (const fs::path& file : unread) {
    const bool is_among_used = used_folders.contains(file.parent_path());
    if (reading.images.has_stem(file) || (reading.options.scoring && !is_among_used)) continue;
    reading.skipped.emplace(subset_of_folders(file, reading.files.root), file.stem());
    reading.diagnostics.warn(
        {file}, "skipping these labels, since no image has their name; put it there to use them");
  }
}

/// An image without a label file shows no object, as in training. But a folder without any holds
/// something else, such as masks or a contest's test images, unless a list trains on it. And where
/// there are labels of another format, those may be the image's.
void read_all_labels(Dataset& set, LabelReader& reader, bool is_listed, const Reading& reading) {
  std::map<fs::path, std::int64_t> labelled;
  std::vector<const Sample*> unlabelled;
  for (Sample& sample : set.samples) {
    const bool has_file = reader.read(sample);
    labelled[sample.image.parent_path()] += has_file ? 1 : 0;
    if (!has_file) unlabelled.push_back(&sample);
  }
  const bool has_other_format = !unlabelled.empty() && has_labels_besides_txt(reading.files);
  const std::vector<fs::path> unread_files = unread_label_files(reading, reader);
  std::map<fs::path, fs::path> unread;
  for (const fs::path& file : unread_files) unread.emplace(file.stem(), file);
  std::set<fs::path> skipped_folders;
  std::set<fs::path> backgrounds;
  for (const Sample* const sample : unlabelled) {
    const fs::path& image = sample->image;
    if (refuse_json_beside(image, reading.diagnostics) || is_program_output(image)) continue;
    if (labelled[image.parent_path()] == 0 && (!is_listed || sample->subset != Subset::train)) {
      if (!skipped_folders.insert(image.parent_path()).second) continue;
      reading.diagnostics.warn(
          {image.parent_path()},
          "skipping this folder, where no image has a label file; if they show no object, "
          "give each an empty one");
    } else if (has_other_format) {
      reading.diagnostics.warn(
          {image},
          "skipping an image with no label file, since its labels may be among those of "
          "another format; convert them, or if it shows no object give it an empty file");
    } else if (const auto stray =
                   unread.find(unread.contains(image.stem()) ? image.stem() : image.filename());
               stray != unread.end()) {
      reading.diagnostics.warn(
          {image},
          "skipping an image with no label file, since {} may be its labels; move "
          "that to {}, or if it shows no object make that an empty file",
          stray->second.string(), data::label_paths(image).back().string());
    } else {
      backgrounds.insert(image);
      reading.diagnostics.warn(
          {image},
          "this image has no label file, so it counts as showing no object; if it shows "
          "some, label it or move it away");
    }
  }
  std::erase_if(set.samples, [&](const Sample& sample) {
    return sample.labelled_at.file.empty() && !backgrounds.contains(sample.image);
  });
  set.has_usable_labels = reader.finish();
  warn_of_labels_without_images(unread_files, set, reading);
}

void number_classes(Dataset& set, const Reading& reading) {
  int classes = 0;
  for (const Sample& sample : set.samples) {
    for (const data::Object& one : sample.objects) classes = std::max(classes, one.class_id + 1);
  }
  set.names = darknet::numbered_names(classes);
  set.has_names = false;
  if (reading.options.scoring) return;
  std::optional<fs::path> yaml;
  // The folder can do without that file, so one that is faulty is not its concern.
  Diagnostics().attempt([&] { yaml = yaml_above(reading.files.root); });
  if (yaml) {
    reading.diagnostics.warn(
        {reading.files.root},
        "this is one part of a data set whose names are in {}, so the classes go by their numbers; "
        "for the whole set run `gloam init {}`, or give the names with --names FILE",
        yaml->string(), shell_quoted(yaml->native()));
    return;
  }
  reading.diagnostics.warn(
      {reading.files.root},
      "there is no data.yaml, classes.txt or .names file, so the classes go by "
      "their numbers; give their names with --names FILE");
}

}  // namespace

std::vector<fs::path> yolo_files(const Inventory& files, const ImageIndex& images) {
  std::vector<fs::path> found = files.with_extension(".txt");
  std::erase_if(found, [&](const fs::path& file) { return !images.has_stem(file); });
  return found;
}

bool has_usual_label(const fs::path& image) {
  return std::ranges::any_of(data::label_paths(image), is_present);
}

bool has_filled_label(const Sample& sample) {
  return std::ranges::any_of(data::label_paths(sample.image), [](const fs::path& file) {
    return is_present(file) && !trim(Inventory::start_of(file)).empty();
  });
}

Dataset read_yolo(const Reading& reading) {
  DataYaml yaml = read_data_yaml(reading);
  reading.diagnostics.throw_if_errors();
  Dataset set{
      .format = DatasetFormat::yolo, .names = yaml.names, .samples = std::move(yaml.samples)};
  bool is_listed = !set.samples.empty();
  bool are_names_stated = true;
  set.has_names = yaml.has_names || yaml.names.empty();
  if (reading.options.names) {
    set.names = reading.options.names->lines;
  } else if (set.names.empty() || !is_listed) {
    const fs::path named = find_darknet_files(reading.files).names;
    are_names_stated = is_listed || !named.empty();
    if (set.names.empty()) {
      set.names =
          named.empty() ? topmost_names(reading) : TextFile::read(named, "a names file").lines;
    }
  }
  if (!is_listed) {
    for (const fs::path& image : reading.files.images) {
      set.samples.push_back({image, subset_of_folders(image, reading.files.root)});
    }
    is_listed = assign_listed_subsets(reading, set);
  }
  reading.options.keep_wanted(set.samples, has_filled_label);
  if (set.names.empty() && reading.options.scoring) {
    set.names = names_in_yaml_above(reading.files.root);
  }
  LabelReader reader(reading, set, yaml.has_keypoints);
  read_all_labels(set, reader, is_listed, reading);
  if (set.names.empty()) {
    number_classes(set, reading);
  } else if (!are_names_stated) {
    require_nearest_names(set, reading);
  }
  reading.read_headers(set);
  return set;
}

}  // namespace gloam::project
