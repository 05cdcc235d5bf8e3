#include "eval/test_set.h"

#include <algorithm>

#include "base/file.h"
#include "base/written_path.h"
#include "darknet/names.h"
#include "darknet/tree.h"
#include "data/detection_set.h"
#include "eval/annotations.h"

namespace gloam::eval {
namespace {

constexpr std::string_view darknets_list = "data/train.txt";

/// The indices of the lines that are not blank.
std::vector<std::size_t> entries_of(const TextFile& list) {
  std::vector<std::size_t> entries;
  for (std::size_t index = 0; index < list.lines.size(); ++index) {
    if (!list.lines[index].empty()) entries.push_back(index);
  }
  return entries;
}

TestSet set_of(const data::ImageList& list, Classes classes) {
  TestSet set{.classes = std::move(classes), .skipped = list.skipped};
  set.scenes.reserve(list.images.size());
  for (const data::ListedImage& image : list.images) {
    set.scenes.push_back({image.path, image.position, image.width, image.height});
  }
  return set;
}

/// The list's paths serve only to find label files: those of VOC's script name no real image.
void add_difficult(TestSet& set, const TestFiles& files, Warnings& warnings) {
  const TextFile list = TextFile::read(files.difficult, "a list of images");
  const std::vector<std::size_t> entries = entries_of(list);
  if (const auto wanted = std::ssize(set.scenes) + set.skipped; std::ssize(entries) != wanted) {
    fail_at({list.name},
            "this has {} paths, but needs one for each of the {} in {}, in their order",
            entries.size(), wanted, files.list.string());
  }
  const data::LabelRules rules{.classes = static_cast<int>(set.classes.names.size())};
  for (Scene& scene : set.scenes) {
    const std::size_t line = entries[scene.position - 1];
    const std::filesystem::path image = plain_path(list.lines[line]);
    std::vector<std::filesystem::path> places = data::label_paths(image);
    std::ranges::copy(data::label_paths(files.difficult.parent_path() / image),
                      std::back_inserter(places));
    const auto labels = std::ranges::find_if(places, is_present);
    if (labels == places.end()) {
      warnings.add(list.location(line),
                   "there is no {}, so no box of this image is difficult; if that is so, make it "
                   "an empty file",
                   places.front().string());
      continue;
    }
    for (const data::Object& object : read_labels(*labels, rules, warnings)) {
      scene.truths.push_back({object.box, object.class_id, Truth::Kind::difficult});
    }
  }
}

void drop_hidden(TestSet& set, const TestFiles& files, Warnings& warnings) {
  const std::vector<std::string>& names = set.classes.names;
  if (const auto hidden = std::ranges::count_if(names, darknet::is_hidden); hidden > 0) {
    warnings.add({},
                 "{} of the {} classes are hidden by their names, and are left out of the score; "
                 "take dont_show off a name to score it",
                 hidden, names.size());
  }
  bool has_object = false;
  for (Scene& scene : set.scenes) {
    std::erase_if(scene.truths,
                  [&](const Truth& truth) { return darknet::is_hidden(names[truth.class_id]); });
    has_object =
        has_object || std::ranges::count(scene.truths, Truth::Kind::plain, &Truth::kind) > 0;
  }
  if (!has_object) {
    fail_at({files.list.string()},
            "none of the {} images has a box of a class that is scored; take dont_show off a name, "
            "or label other classes",
            set.scenes.size());
  }
}

}  // namespace

Classes read_classes(const darknet::Section& data, const darknet::Model& model,
                     std::span<const std::string> names, Warnings& warnings) {
  const darknet::Network& network = model.network;
  const std::vector<std::string> own = names.empty()
                                           ? darknet::numbered_names(network.classes())
                                           : std::vector<std::string>(names.begin(), names.end());
  if (!data.find("map")) return {own};
  if (network.heads.empty() || !network.heads.back().tree) {
    warnings.add(data.where("map"),
                 "map is ignored, because the model has no tree of classes; remove the line");
    return {own};
  }
  Classes classes{.map = read_class_map(data, network.classes())};
  for (const int id : classes.map) classes.names.push_back(own[id]);
  return classes;
}

TestFiles test_files(const darknet::Section& data) {
  return {data::list_file(data, "valid", darknets_list), data.file("difficult").value_or("")};
}

TestSet read_unlabelled(const std::filesystem::path& list, Classes classes, int threads,
                        Warnings& warnings) {
  return set_of(data::read_image_list(list, threads, warnings), std::move(classes));
}

TestSet read_test_set(const TestFiles& files, Classes classes, int threads, Warnings& warnings) {
  TestSet set;
  if (files.annotations.empty()) {
    const data::DetectionSet labelled = data::read_detection_set(
        files.list, {.classes = static_cast<int>(classes.names.size())}, threads, warnings);
    set = set_of(labelled.list, std::move(classes));
    for (std::size_t index = 0; index < set.scenes.size(); ++index) {
      for (const data::Object& object : labelled.objects[index]) {
        set.scenes[index].truths.push_back({object.box, object.class_id});
      }
    }
  } else {
    const Annotations annotations(files.annotations, classes.names);
    set = read_unlabelled(files.list, std::move(classes), threads, warnings);
    for (Scene& scene : set.scenes) scene.truths = annotations.truths(scene, warnings);
  }
  if (!files.difficult.empty()) add_difficult(set, files, warnings);
  drop_hidden(set, files, warnings);
  return set;
}

TestSet read_test_set(const darknet::Section& data, const darknet::Model& model,
                      std::span<const std::string> names, int threads, Warnings& warnings) {
  const TestFiles files{data::validation_list_file(data, darknets_list, warnings),
                        data.file("difficult").value_or("")};
  return read_test_set(files, read_classes(data, model, names, warnings), threads, warnings);
}

}  // namespace gloam::eval
