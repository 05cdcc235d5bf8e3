#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/image.h"
#include "gloam/options.h"

/// `gloam init`: from a folder of labelled images to one that holds all that training needs.
namespace gloam::project {

/// The ways in which people keep labelled images. docs/datasets.md describes each.
enum class DatasetFormat { yolo, voc, coco, folders };
/// What users call each, in the same order.
constexpr std::string_view format_words[] = {"labels", "voc", "coco", "folders"};

/// Nothing for an empty word. Throws Error for one that is none of those.
std::optional<DatasetFormat> format_named(const std::string& word);

/// Such as "Pascal VOC XML files".
std::string_view describe(DatasetFormat format);

struct ProjectOptions {
  /// The images and their labels. Nothing in it is changed.
  std::filesystem::path dataset;
  /// The project's folder, which must be new or empty. By default it is NAME-project, in the
  /// working folder.
  std::filesystem::path output;
  /// The cfg to adapt. By default it is a small network of gloam's own.
  std::filesystem::path cfg;
  /// Those of `cfg`, or of its backbone, to fine-tune.
  std::filesystem::path weights;
  /// A file with the classes' names in order. By default they come from the data set.
  std::filesystem::path names;
  /// By default it is detected from the files.
  std::optional<DatasetFormat> format;
  /// The share of images to validate on, from 0 to below 1. By default the data set's own split is
  /// kept, and if it has none the share is 0.2.
  std::optional<float> valid_share;
  /// The network's input, in place of the cfg's.
  std::optional<Size> size;
  /// For the split and the anchors.
  std::uint64_t seed = 0;
  Dialect dialect = Dialect::automatic;
  /// For reading the images. 0 means one for each core.
  int threads = 0;
};

struct DatasetSummary {
  DatasetFormat format = DatasetFormat::yolo;
  std::int64_t classes = 0;
  std::int64_t boxes = 0;
  std::int64_t train_images = 0;
  std::int64_t valid_images = 0;
  std::int64_t test_images = 0;
  /// Whether the split is the data set's own, and was not drawn at random.
  bool keeps_split = false;

  bool is_for_classifier() const { return format == DatasetFormat::folders; }
};

/// What `make_project` has read and written.
struct Project {
  std::filesystem::path folder;
  /// The folder has NAME.data, NAME.cfg and NAME.names.
  std::string name;
  /// The file in the folder that training starts from. Empty to train from scratch.
  std::string backbone;
  DatasetSummary dataset;
  /// Whether the lists name the images where they are. Otherwise the folder has links to them.
  bool is_in_place = false;

  /// The name of the cfg that was adapted.
  std::string base_cfg;
  Size size;
  /// The mean IoU of the training boxes with their nearest anchors, if the anchors are new.
  std::optional<double> anchor_iou;
  int batch = 0;
  int iterations = 0;
};

/// Throws Error unless it is one that `ProjectOptions` may have.
void check_valid_share(std::optional<float> valid_share);

/// Reads and splits the data set, adapts the cfg to it, and cuts a backbone from the weights. The
/// project's folder appears whole or not at all. Labels that can be skipped give warnings, and all
/// other faults in them one Error.
Project make_project(const ProjectOptions& options, Diagnostics& warnings);

}  // namespace gloam::project
