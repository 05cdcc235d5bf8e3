// A JSON file for each part, or one for all: COCO, and the exports of CVAT, Label Studio and
// Roboflow.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "eval/coco_file.h"
#include "project/class_list.h"
#include "project/drawn_boxes.h"
#include "project/parts.h"

namespace gloam::project {
namespace {

using eval::CocoFile;

/// Roboflow adds a category with no objects, named after the project, as all others' supercategory.
std::set<std::string> umbrella_names(std::span<const CocoFile> files) {
  std::set<std::string> parents;
  std::set<std::string> used;
  for (const CocoFile& file : files) {
    for (const auto& [id, category] : file.categories) parents.insert(category.supercategory);
    std::set<std::int64_t> ids;
    for (const auto& [image, objects] : file.objects) {
      for (const CocoFile::Object& object : objects) ids.insert(object.category);
    }
    for (const auto& [id, category] : file.categories) {
      const bool is_own_parent = category.name == category.supercategory;
      if (is_own_parent || ids.contains(id)) used.insert(category.name);
    }
  }
  std::erase_if(parents,
                [&](const std::string& name) { return name.empty() || used.contains(name); });
  return parents;
}

class CocoReader {
 public:
  CocoReader(const Reading& reading, std::set<std::string> umbrellas)
      : reading_(reading), umbrellas_(std::move(umbrellas)), classes_(reading.names) {}

  void read(const CocoFile& file) {
    // Classes go by name, since each part's file may number them in its own way.
    std::map<std::int64_t, std::optional<int>> class_ids;
    for (const auto& [id, category] : file.categories) {
      if (umbrellas_.contains(category.name)) continue;
      const std::string name = category.name.empty() ? std::to_string(id) : category.name;
      class_ids[id] = classes_.number_of(name, {file.name}, reading_.problems);
    }
    std::set<std::string> image_ids;
    for (const CocoFile::Image& entry : file.images) {
      if (image_ids.insert(entry.id).second) {
        read_image(file, entry, class_ids);
      } else {
        reading_.problems.add({file.name, entry.line},
                              "'{}' has the id {}, as an earlier image does; give each its own",
                              excerpt(entry.path), excerpt(entry.id));
      }
    }
    for (const auto& [image_id, objects] : file.objects) {
      if (image_ids.contains(image_id)) continue;
      reading_.problems.add({file.name, objects.front().line},
                            "annotation {} has the image_id {}, which no entry of \"images\" has; "
                            "correct it or remove it",
                            objects.front().number, excerpt(image_id));
    }
  }

  Dataset finish() {
    if (crowds_ > 0) {
      reading_.warnings.add(first_crowd_,
                            "{} annotations are crowds, and are left out; to use one as an object, "
                            "set its iscrowd to 0",
                            crowds_);
    }
    Dataset set{.layout = Layout::coco,
                .names = classes_.names(),
                .samples = samples_of(std::move(drawn_), reading_)};
    assign_listed_parts(reading_.files, set, reading_.warnings);
    return set;
  }

 private:
  void read_image(const CocoFile& file, const CocoFile::Image& entry,
                  const std::map<std::int64_t, std::optional<int>>& class_ids) {
    const Location where{file.name, entry.line};
    const std::optional<fs::path> image =
        reading_.only_image(reading_.images.find(entry.path, file.name), entry.path, where);
    if (!image) return;
    DrawnImage drawn{*image, part_of(file.name, *image), where, entry.width, entry.height};
    if (const auto objects = file.objects.find(entry.id); objects != file.objects.end()) {
      for (const CocoFile::Object& object : objects->second) {
        const auto class_id = class_ids.find(object.category);
        const auto& [left, top, width, height] = object.box;
        if (class_id == class_ids.end()) {
          reading_.problems.add({file.name, object.line},
                                "annotation {} has the category_id {}, which no entry of "
                                "\"categories\" has; correct it, or add the category",
                                object.number, object.category);
        } else if (object.is_crowd) {
          if (crowds_++ == 0) first_crowd_ = {file.name, object.line};
        } else if (const std::optional<int> id = class_id->second) {
          drawn.boxes.push_back({*id, left, top, left + width, top + height, object.line});
        }
      }
    }
    drawn_.push_back(std::move(drawn));
  }

  Part part_of(const fs::path& file, const fs::path& image) const {
    const fs::path& root = reading_.files.root;
    for (const Part part : {part_named(file.stem().string()), part_of_folders(file, root)}) {
      if (part != Part::unassigned) return part;
    }
    return part_of_folders(image, root);
  }

  const Reading& reading_;
  std::set<std::string> umbrellas_;
  ClassList classes_;
  std::vector<DrawnImage> drawn_;
  std::int64_t crowds_ = 0;
  Location first_crowd_;
};

}  // namespace

std::vector<fs::path> coco_files(const Inventory& files, const ImageIndex& images) {
  std::vector<fs::path> found = files.with_extension(".json");
  // COCO itself also has captions, keypoints and more, for the same images.
  const auto has_instances = [](const fs::path& file) {
    return file.filename().string().starts_with("instances");
  };
  if (std::ranges::any_of(found, has_instances)) {
    std::erase_if(found, std::not_fn(has_instances));
    return found;
  }
  std::erase_if(found, [&](const fs::path& file) {
    if (images.has_stem(file)) return true;
    const std::string start = Inventory::start_of(file);
    const auto has = [&](std::string_view key) { return start.find(key) != std::string::npos; };
    return !has("\"file_name\"") && !has("\"category_id\"") &&
           !(has("\"categories\"") && has("\"supercategory\""));
  });
  return found;
}

Dataset read_coco_layout(const Reading& reading) {
  std::vector<CocoFile> files;
  for (const fs::path& path : coco_files(reading.files, reading.images)) {
    reading.problems.attempt([&] { files.push_back(eval::read_coco_file(path)); });
  }
  // Where one file has all and others have its parts, the parts come first and so are used.
  std::ranges::stable_sort(files, std::greater(), [](const CocoFile& file) {
    return part_named(fs::path(file.name).stem().string());
  });
  CocoReader reader(reading, umbrella_names(files));
  for (const CocoFile& file : files) {
    if (file.objects.empty()) {
      reading.warnings.add({file.name},
                           "skipping this file's images, since it has no annotations; if they "
                           "should have some, export it again");
    } else {
      reader.read(file);
    }
  }
  return reader.finish();
}

}  // namespace gloam::project
