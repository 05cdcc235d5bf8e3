#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/image.h"
#include "core/base/text_file.h"
#include "darknet/model_search.h"
#include "media/image/images.h"
#include "tools/project/project.h"
#include "train/data/source.h"

/// A data set as files in a folder, and as the labelled images that are read from them.
namespace gloam::project {

namespace fs = std::filesystem;

/// What an image is used for.
enum class Subset { unassigned, train, valid, test };

struct Sample {
  fs::path image;  ///< Absolute.
  Subset subset = Subset::unassigned;
  media::ImageHeader header;
  /// For a classifier there is one, without a box.
  std::vector<data::Object> objects;
  /// Pascal VOC's and COCO's: evaluation counts neither finding these nor missing them.
  std::vector<data::Object> difficult;
  std::vector<data::Object> crowds;
  /// For messages about its labels.
  Location labelled_at;
  /// For the first of `objects`, or all: the pixels within COCO's polygon, or -1 if it has none.
  std::vector<float> areas;
  /// Whether a YAML file has it for training as well. Only set for scoring.
  bool is_also_training = false;
};

/// The images that labels or lists name, but that cannot be used. Each is known by its stem.
using SkippedImages = std::set<std::pair<Subset, std::string>>;

/// Labelled images, whatever their format was.
struct Dataset {
  DatasetFormat format = DatasetFormat::yolo;
  std::vector<std::string> names;
  std::vector<Sample> samples;
  /// How the images must be read.
  ImageOptions images;
  /// Whether training would find exactly these objects in label files that are already there.
  bool has_usable_labels = false;
  /// Whether the subsets are the data set's own.
  bool keeps_split = false;
  /// False if the files name no class, so that `names` are numbers.
  bool has_names = true;
  SkippedImages skipped;

  bool is_for_classifier() const { return format == DatasetFormat::folders; }
  std::int64_t count(Subset subset) const {
    return std::ranges::count(samples, subset, &Sample::subset);
  }
};

/// What differs when a data set is read to score a model, and not to train one.
struct Scoring {
  /// The first of these that has labels is wanted. A reader leaves the others out where it can,
  /// since they may be far larger, incomplete or absent.
  std::vector<Subset> subsets;
  /// Names that differ only in letter case are kept apart, as the model may keep them.
  bool keeps_spellings = false;
  bool is_for_classifier = false;
};

struct ReadOptions {
  /// Without one, it is detected from the files.
  std::optional<DatasetFormat> format;
  std::optional<TextFile> names;
  ImageOptions images;
  int threads = 1;
  std::optional<Scoring> scoring;
  /// The YAML or COCO file to read, as an absolute path. By default those are searched for.
  fs::path file;

  /// The first of the subsets of `scoring` that has a sample that `is_labelled`.
  std::optional<Subset> wanted_subset(const std::vector<Sample>& samples,
                                      const auto& is_labelled) const {
    if (!scoring) return std::nullopt;
    for (const Subset subset : scoring->subsets) {
      const auto counts = [&](const Sample& one) {
        return one.subset == subset && is_labelled(one);
      };
      if (std::ranges::any_of(samples, counts)) return subset;
    }
    return std::nullopt;
  }

  /// Drops the samples of the other subsets, if there is a wanted one.
  std::optional<Subset> keep_wanted(std::vector<Sample>& samples, const auto& is_labelled) const {
    const std::optional<Subset> wanted = wanted_subset(samples, is_labelled);
    if (wanted) std::erase_if(samples, [&](const Sample& one) { return one.subset != *wanted; });
    return wanted;
  }
};

/// What can be skipped is a warning; all else is one Error, with a line for each problem. The
/// subsets are only those that the files state.
Dataset read_dataset(const fs::path& folder, const ReadOptions& options, Diagnostics& warnings);

/// The folder to read for a YAML or COCO file, which holds its images. Takes an absolute path.
fs::path folder_of_yaml(const fs::path& file);
fs::path folder_of_coco_file(const fs::path& file);

/// The class names in a YAML file beside the list, if it has the list as a subset. Otherwise none.
std::vector<std::string> names_in_yaml_for_list(const fs::path& list);

/// Whether the files put labelled images on both sides of one.
bool has_own_split(const Dataset& set);

/// Keeps the data set's own split, if it has one and no share is asked for. Otherwise that share of
/// each class, by default a fifth, is drawn for validation, with all copies of a photo on one side.
/// The difficult objects of the training images then become ordinary ones.
void split_dataset(Dataset& set, std::optional<float> valid_share, std::uint64_t seed, int threads);

/// An empty file of this name marks a folder that `gloam init` made, which is no part of the data.
using darknet::project_marker;

/// The files in a folder and in all below it, in order. Hidden ones, caches and a model's
/// predictions are left out.
struct Inventory {
  fs::path root;  ///< Absolute, like all these paths.
  std::vector<fs::path> images;
  std::vector<fs::path> others;
  /// The folders of predictions that were left out.
  std::vector<fs::path> predictions;

  static Inventory of(const fs::path& folder);

  /// Takes an extension such as ".xml", and finds it in any letter case.
  std::vector<fs::path> with_extension(std::string_view extension) const;
  /// The start of each file tells what it is. One that cannot be read has an empty start.
  static std::string start_of(const fs::path& file);
};

/// The subset that a name such as "valid", "train2017" or "obj_train_data" stands for, if any.
Subset subset_named(std::string_view name);

/// That of the first folder below `root` whose name stands for one.
Subset subset_of_folders(const fs::path& file, const fs::path& root);

/// Whether the name of a file or folder says that it holds a model's output, as "predict2" does.
bool names_predictions(const fs::path& name);

/// Whether the path leads through DarkMark's cache of resized, tiled and zoomed copies.
bool is_in_cache(const fs::path& path);

/// A path without its first 0, 1, 2, … names, by which a file is sought after a move.
std::vector<fs::path> ends_of(const fs::path& path);

inline std::ptrdiff_t depth_of(const fs::path& path) {
  return std::distance(path.begin(), path.end());
}

/// Backslashes become slashes.
fs::path written_path(std::string_view written);

}  // namespace gloam::project
