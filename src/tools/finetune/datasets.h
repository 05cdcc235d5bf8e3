#pragma once

#include <span>

#include "darknet/model_search.h"
#include "tools/finetune/finetune.h"
#include "tools/project/dataset.h"

/// From the data sets that the user names to the one that is trained on.
namespace gloam::finetune {

namespace fs = std::filesystem;

/// Nothing unless `gloam init` or `gloam train` made the folder. Any other is the user's own.
std::optional<darknet::TrainingProject> project_in(const fs::path& folder);

/// Its .data file.
darknet::Section data_of(const darknet::TrainingProject& project);

/// The images that a project lists, split as it has them.
project::Dataset read_project(const darknet::TrainingProject& project, int threads,
                              Diagnostics& warnings);

/// One for each of the request's, and not yet split.
std::vector<project::Dataset> read_datasets(const Request& request, const ImageOptions& images,
                                            Diagnostics& warnings);

/// Of the images' paths and sizes, the labels and the classes.
std::uint32_t checksum_of(std::span<const project::Dataset> sets);

/// What a second round keeps of the first.
struct EarlierRound {
  std::vector<std::string> names;
  /// Empty if the images are gone.
  std::vector<project::Sample> samples;
};

/// Joins the sets, and splits those that have no split of their own. Classes of the same name are
/// one, and those of an earlier round come first. An image that was trained or validated on in that
/// round is so again.
project::Dataset join_datasets(std::vector<project::Dataset> sets, const Request& request,
                               const EarlierRound& earlier, Diagnostics& warnings);

}  // namespace gloam::finetune
