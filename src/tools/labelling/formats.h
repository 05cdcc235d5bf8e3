#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/base/output.h"
#include "tools/labelling/labelling.h"
#include "tools/project/image_matching.h"

/// The writers of the formats, and what they share.
namespace gloam::labelling {

namespace fs = std::filesystem;

/// For names files and COCO's files, which are never replaced.
constexpr OutputKind new_file{"empty", [](const fs::path&, std::string_view) { return false; }};

/// What all the folders of a run share.
struct Job {
  Settings settings;
  /// The model's. They are its numbers unless it `has_names`.
  std::vector<std::string> names;
  bool has_names = true;
  Diagnostics warnings;
  /// The label files of single images that have been written.
  std::set<fs::path> written{};

  /// Whether an image's label file may be written. If not, it warns.
  bool may_write(const fs::path& file);
};

/// The files of one data set, as they were before the run. All paths are absolute.
struct Folder {
  explicit Folder(project::Inventory found)
      : files(std::move(found)), images(files.images, files.root) {}
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  project::Inventory files;
  project::ImageIndex images;
};

struct LabelledImage {
  /// Within the folder's root.
  fs::path path;
  Size size;
  /// Each has one class, and lies within the image.
  std::vector<Detection> objects;
};

/// Writes the labels of one folder. The folder and the job must outlive it.
class FormatWriter {
 public:
  virtual ~FormatWriter() = default;

  /// Throws any Error that `write` would for the labels that are there already.
  virtual void prepare(const fs::path& /*image*/) {}
  virtual void write(const LabelledImage& image) = 0;
  virtual void finish() {}
};

std::unique_ptr<FormatWriter> yolo_writer(const Folder& folder, Job& job);
std::unique_ptr<FormatWriter> voc_writer(const Folder& folder, Job& job);
std::unique_ptr<FormatWriter> coco_writer(const Folder& folder, Job& job);

/// The path as a message shows it: from the working folder, if it lies within that.
std::string shown(const fs::path& path);

}  // namespace gloam::labelling
