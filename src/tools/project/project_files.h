#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/base/text_file.h"
#include "darknet/model.h"
#include "tools/project/cfg_editor.h"
#include "tools/project/dataset.h"

/// What a project is made of: a cfg for the data set, and a folder that holds it.
namespace gloam::project {

double median_side(const Dataset& set, int media::ImageHeader::* side);
int nearest_multiple(double side, int step, int least);

/// The layer before `end` that decides how many values reach it.
int deciding_layer(const darknet::Model& model, int end);

/// A warm-up for a tenth of the run, and a tenfold drop of the rate at 80% and at 90%.
void fit_schedule(const darknet::Section& net, int iterations, CfgEditor& editor);
/// Makes a classifier's crops follow a new width.
void scale_crops(const darknet::Section& net, int width, CfgEditor& editor);

/// Those that describe the model's own classes, such as `tree`.
void disable_class_keys(const darknet::Cfg& cfg, CfgEditor& editor);

/// A small network that learns from scratch on a CPU, of a size and shape that suit the images.
/// It still has to be adapted to their classes.
TextFile template_for(const Dataset& set);

/// How long a data set is trained for.
struct Schedule {
  int batch = 0;
  int iterations = 0;
  bool fine_tunes = false;
};

Schedule schedule_for(const Dataset& set, bool fine_tunes);

struct AdaptedCfg {
  std::string text;
  Size size;
  /// The first layers, whose weights mean the same as before.
  int unchanged_layers = 0;
  /// Of the training boxes with their nearest anchors, if the anchors are new.
  std::optional<double> anchor_iou;
};

/// Sets the classes, what depends on them, the anchors and the schedule. `model` is that of `cfg`.
AdaptedCfg adapt_cfg(const TextFile& cfg, const darknet::Model& model, const Dataset& set,
                     std::optional<Size> size, const Schedule& schedule, std::uint64_t seed,
                     Diagnostics& warnings);

/// The contents of the files that do not come from the data set.
struct ProjectFiles {
  /// Each file is named after this.
  std::string name;
  std::string cfg;
  /// Both are empty if there is no backbone.
  std::string backbone_name;
  std::string backbone;
  /// Any more files, by their names.
  std::map<std::string, std::string> others;
};

/// What a project of this data set is called. A data.yaml is called after its folder.
std::string name_for(const fs::path& dataset);

/// A folder or a data.yaml, as the options say. `images` is how the model reads them.
Dataset read_for_project(const fs::path& dataset, const ProjectOptions& options,
                         const ImageOptions& images, Diagnostics& warnings);

DatasetSummary summary_of(const Dataset& set);

/// The folder's own name, in only such letters as are safe in a path, a .data file and a shell.
std::string project_name(const fs::path& folder);

/// Throws Error if making this folder would replace anything, or if it cannot be made.
void require_free_folder(const fs::path& path);

/// Makes the folder, whole or not at all. Returns whether its lists name the images where they are;
/// otherwise it has links to them, each with its labels.
bool write_project(const fs::path& folder, const ProjectFiles& files, const Dataset& set,
                   Diagnostics& warnings);

}  // namespace gloam::project
