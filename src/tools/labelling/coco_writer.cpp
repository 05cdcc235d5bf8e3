// One new JSON file for the images that no COCO file of the folder has yet.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "tools/labelling/formats.h"
#include "tools/project/formats.h"
#include "train/score/coco_file.h"

namespace gloam::labelling {
namespace {

class CocoWriter : public FormatWriter {
 public:
  CocoWriter(const Folder& folder, Job& job) : folder_(folder), job_(job) {
    std::string_view stem = "annotations";
    for (const fs::path& file : project::coco_files(folder.files, folder.images)) {
      for (const score::CocoFile::Image& entry : score::read_coco_file(shown(file)).images) {
        for (const project::Match& match : folder.images.find(entry.path, file)) {
          existing_.emplace(folder.files.images[match.image], file);
        }
      }
      // Beside such a file, `gloam init` reads only those that are named like it.
      if (file.parent_path() == folder.files.root &&
          file.stem().native().starts_with("instances")) {
        stem = "instances";
      }
    }
    file_ = folder.files.root / fmt::format("{}.json", stem);
    for (int number = 2; fs::exists(fs::symlink_status(file_)) || folder.images.has_stem(file_);
         ++number) {
      file_.replace_filename(fmt::format("{}-{}.json", stem, number));
    }
    check_output(shown(file_), new_file);
  }

  void write(const LabelledImage& image) override {
    if (const auto [owner, is_new] = existing_.emplace(image.path, file_); !is_new) {
      job_.warnings.warn({shown(image.path)},
                         "this image has labels in {}, which are kept; to label it again, remove "
                         "it from there",
                         shown(owner->second));
      return;
    }
    const std::string name = image.path.lexically_relative(folder_.files.root);
    if (has_undecoded_bytes(name)) {
      job_.warnings.warn({shown(image.path)},
                         "skipping this image, since JSON cannot hold a name that is not UTF-8; "
                         "rename it");
      return;
    }
    const std::size_t id = images_.size() + 1;
    images_.push_back({{"id", id},
                       {"file_name", name},
                       {"width", image.size.width},
                       {"height", image.size.height}});
    for (const Detection& object : image.objects) {
      const auto [left, top, width, height] = object.box;
      annotations_.push_back(
          {{"id", annotations_.size() + 1},
           {"image_id", id},
           {"category_id", object.class_id + 1},
           {"bbox", {shortest(left), shortest(top), shortest(width), shortest(height)}},
           {"area", shortest(width * height)},
           {"iscrowd", 0}});
    }
  }

  void finish() override {
    if (images_.empty()) return;
    Json categories = Json::array();
    for (const std::string& name : job_.names) {
      categories.push_back({{"id", categories.size() + 1}, {"name", name}});
    }
    const std::string note =
        fmt::format("Wrote {}, for {}", shown(file_), counted(std::ssize(images_), "image"));
    write_output(shown(file_), new_file,
                 to_text({{"info", {{"description", "Model-labelled by gloam"}}},
                          {"images", std::move(images_)},
                          {"annotations", std::move(annotations_)},
                          {"categories", std::move(categories)}}) +
                     '\n');
    job_.settings.on_note(note);
  }

 private:
  const Folder& folder_;
  Job& job_;
  /// The file of each image that has labels.
  std::map<fs::path, fs::path> existing_;
  fs::path file_;
  Json images_ = Json::array();
  Json annotations_ = Json::array();
};

}  // namespace

std::unique_ptr<FormatWriter> coco_writer(const Folder& folder, Job& job) {
  return std::make_unique<CocoWriter>(folder, job);
}

}  // namespace gloam::labelling
