#include "tools/finetune/datasets.h"

#include <algorithm>

#include "core/base/checksum.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/runtime/settings.h"
#include "darknet/data_files.h"
#include "darknet/names.h"
#include "tools/project/project_files.h"
#include "train/data/classification_set.h"
#include "train/data/detection_set.h"

namespace gloam::finetune {
namespace {

using project::Dataset;
using project::Sample;
using project::Subset;

/// The same for every path and link to one file.
fs::path file_behind(const fs::path& image) {
  std::error_code absent;
  const fs::path file = fs::canonical(image, absent);
  return absent ? image : file;
}

Sample sample_of(const data::ImageList& list, std::size_t index, Subset subset) {
  const data::ListedImage& image = list.images[index];
  return {.image = file_behind(image.path),
          .subset = subset,
          .header = {.width = image.width, .height = image.height},
          .labelled_at = list.where(image)};
}

/// A project has these beside its lists, in a folder that is named after the .data file's key.
std::vector<data::Object> ignored_objects(const darknet::Section& data, std::string_view key,
                                          const fs::path& image, const data::LabelRules& rules) {
  const std::optional<fs::path> list = data.file(key);
  if (!list) return {};
  const fs::path file =
      (fs::path(*list).replace_extension() / image.filename()).replace_extension(".txt");
  Diagnostics said_before;
  return is_present(file) ? data::read_labels(file, rules, said_before)
                          : std::vector<data::Object>();
}

void require_one_kind(std::span<const Dataset> sets, const Request& request) {
  for (std::size_t index = 1; index < sets.size(); ++index) {
    const auto differ = [&](std::string_view how, std::string_view remedy) {
      fail("{} and {} cannot train together, since {}; {}", request.data.front().string(),
           request.data[index].string(), how, remedy);
    };
    if (sets[index].is_for_classifier() != sets.front().is_for_classifier()) {
      differ("one has boxes and the other a folder for each class", "give only one kind");
    }
    if (sets[index].has_names != sets.front().has_names) {
      differ("only one of them names its classes", "give the other a classes.txt");
    }
  }
}

}  // namespace

std::optional<darknet::TrainingProject> project_in(const fs::path& folder) {
  if (!is_present(folder / darknet::project_marker)) return std::nullopt;
  return darknet::TrainingProject::in(folder);
}

darknet::Section data_of(const darknet::TrainingProject& project) {
  Diagnostics said_by_the_run;
  return darknet::read_data_file(project.data, said_by_the_run);
}

Dataset read_project(const darknet::TrainingProject& project, int threads, Diagnostics& warnings) {
  Diagnostics said_by_the_run;
  const darknet::Model model = load_structure(darknet::read_cfg(project.cfg, said_by_the_run),
                                              Dialect::automatic, said_by_the_run);
  const darknet::Section data = data_of(project);
  const bool classifies = model.network.heads.empty();
  const int classes = model.network.classes();
  const std::optional<fs::path> names = data.file("names");
  Dataset set{.format = classifies ? project::DatasetFormat::folders : project::DatasetFormat::yolo,
              .names = names ? darknet::read_names(*names, classes, warnings)
                             : darknet::numbered_names(classes),
              .images = darknet::image_options(model.cfg.net)};
  set.has_names = classifies || set.names != darknet::numbered_names(classes);
  for (const auto& [subset, key] : {std::pair(Subset::train, "train"), {Subset::valid, "valid"}}) {
    if (subset == Subset::valid && !data.find(key)) continue;
    const fs::path list = data::list_file(data, key, "");
    if (classifies) {
      const data::ClassificationSet read = data::read_classification_set(
          list, data::read_class_labels(data, model, warnings), threads, warnings);
      for (std::size_t index = 0; index < read.class_ids.size(); ++index) {
        set.samples.push_back(sample_of(read.list, index, subset));
        set.samples.back().objects = {{.class_id = read.class_ids[index]}};
      }
      continue;
    }
    const data::LabelRules rules = data::label_rules(model);
    data::DetectionSet read = data::read_detection_set(list, rules, threads, warnings);
    for (std::size_t index = 0; index < read.objects.size(); ++index) {
      Sample& sample = set.samples.emplace_back(sample_of(read.list, index, subset));
      sample.objects = std::move(read.objects[index]);
      if (subset == Subset::train) continue;
      sample.difficult = ignored_objects(data, "difficult", read.list.images[index].path, rules);
    }
  }
  return set;
}

std::vector<Dataset> read_datasets(const Request& request, const ImageOptions& images,
                                   Diagnostics& warnings) {
  const project::ProjectOptions options{
      .names = request.names, .format = request.format, .threads = request.run.threads};
  std::vector<Dataset> sets;
  for (const fs::path& path : request.data) {
    const std::optional<darknet::TrainingProject> project = project_in(path);
    sets.push_back(project
                       ? read_project(*project, runtime::thread_count(options.threads), warnings)
                       : read_for_project(path, options, images, warnings));
  }
  require_one_kind(sets, request);
  return sets;
}

std::uint32_t checksum_of(std::span<const Dataset> sets) {
  std::string text;
  for (const Dataset& set : sets) {
    text += fmt::format("{}\n", fmt::join(set.names, "\n"));
    for (const Sample& sample : set.samples) {
      text += fmt::format("{} {} {} {}\n", sample.image.string(), static_cast<int>(sample.subset),
                          sample.header.width, sample.header.height);
      for (const data::Object& object : sample.objects) {
        const auto& [x, y, width, height] = object.box;
        text += fmt::format("{} {} {} {} {}\n", object.class_id, x, y, width, height);
      }
    }
  }
  return checksum(text);
}

}  // namespace gloam::finetune
