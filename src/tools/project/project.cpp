#include "tools/project/project.h"

#include <algorithm>
#include <cmath>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/runtime/settings.h"
#include "darknet/data_files.h"
#include "darknet/model.h"
#include "darknet/model_search.h"
#include "darknet/weights_editing.h"
#include "tools/project/classes.h"
#include "tools/project/project_files.h"

namespace gloam::project {
namespace {

/// The model that a project starts from.
struct BaseModel {
  TextFile cfg;
  darknet::Model model;
  int trained_layers = 0;
};

BaseModel load_base(TextFile cfg, const ProjectOptions& options, Diagnostics& warnings) {
  darknet::Cfg parsed = darknet::parse_cfg(cfg, warnings);
  if (!parsed.net.flag("width")) {
    fail_at(parsed.net.where(), "this network takes no images; give a detector or a classifier");
  }
  if (options.weights.empty()) {
    return {std::move(cfg), load_structure(std::move(parsed), options.dialect, warnings)};
  }
  darknet::Model model = load_to_train(std::move(parsed), darknet::WeightsFile(options.weights),
                                       options.dialect, 0, warnings);
  const int trained = layers_loaded(model, darknet::WeightsFile(options.weights));
  return {std::move(cfg), std::move(model), trained};
}

std::optional<TextFile> read_given_names(const fs::path& path) {
  if (path.empty()) return std::nullopt;
  constexpr std::string_view wanted = "a names file";
  TextFile names = TextFile::read(path, wanted);
  if (darknet::kind_of(names) != darknet::FileKind::names) darknet::fail_wrong_kind(names, wanted);
  return names;
}

/// Programs that use the model know its classes by their numbers.
void keep_class_numbers(const ProjectOptions& options, const BaseModel& base, Dataset& set) {
  const fs::path file = darknet::names_of_model(options.cfg, options.weights);
  if (file.empty()) return;
  const std::vector<std::string> names = TextFile::read(file, "a names file").lines;
  if (std::ssize(names) == base.model.network.classes()) keep_numbers_of(names, set);
}

bool is_yaml_file(const fs::path& dataset) {
  const std::string extension = to_lower(dataset.extension().native());
  std::error_code absent;
  return (extension == ".yaml" || extension == ".yml") && !fs::is_directory(dataset, absent);
}

Dataset read_folder_or_yaml(const fs::path& dataset, ReadOptions reading, Diagnostics& warnings) {
  if (!is_yaml_file(dataset)) return read_dataset(dataset, reading, warnings);
  if (!is_present(dataset)) {
    fail(
        "there is no data set at {}; gloam downloads none, so give a folder of labelled images or "
        "its data.yaml",
        dataset.string());
  }
  if (reading.format.value_or(DatasetFormat::yolo) != DatasetFormat::yolo) {
    fail_at({dataset}, "this describes YOLO label files; leave out --layout, or give a folder");
  }
  reading.format = DatasetFormat::yolo;
  reading.file = fs::canonical(fs::absolute(dataset).parent_path()) / dataset.filename();
  return read_dataset(folder_of_yaml(reading.file), reading, warnings);
}

Dataset read_and_split(const ProjectOptions& options, const std::optional<BaseModel>& base,
                       Diagnostics& warnings) {
  const ImageOptions images = base ? darknet::image_options(base->model.cfg.net) : ImageOptions();
  Dataset set = read_for_project(options.dataset, options, images, warnings);
  if (base && base->model.network.heads.empty() != set.is_for_classifier()) {
    fail_at({options.cfg}, "this is a {}, but {} has {}; give the cfg of a {}, or leave out --from",
            set.is_for_classifier() ? "detector" : "classifier", options.dataset.string(),
            describe(set.format), set.is_for_classifier() ? "classifier" : "detector");
  }
  if (base && options.names.empty()) keep_class_numbers(options, *base, set);
  split_dataset(set, options.valid_share, options.seed, runtime::thread_count(options.threads));
  if (set.count(Subset::valid) == 0 && options.valid_share != 0) {
    warnings.warn({options.dataset},
                  "too few different images to keep any for validation; label more");
  }
  return set;
}

void cut_backbone(BaseModel& base, int unchanged_layers, const fs::path& weights,
                  ProjectFiles& files) {
  const int layers = std::min(unchanged_layers, base.trained_layers);
  darknet::Model& model = base.model;
  if (model.network.parameters.front().layer >= layers) {
    fail_at(
        {weights},
        "none of these weights can be kept for the new classes; give others, or leave them out");
  }
  keep_first_layers(model, layers);
  files.backbone_name = fmt::format("{}.conv.{}", files.name, layers);
  Diagnostics ignored;
  files.backbone = weights_bytes(files.backbone_name, model, model.parameters.span(), 0, ignored);
}

}  // namespace

/// A data.yaml is called after its folder, and coco8.yaml after itself.
std::string name_for(const fs::path& dataset) {
  if (!is_yaml_file(dataset)) return project_name(dataset);
  const fs::path folder = fs::absolute(dataset).parent_path();
  const std::string stem = to_lower(dataset.stem().native());
  return project_name(stem == "data" || stem == "dataset" ? folder : folder / dataset.stem());
}

Dataset read_for_project(const fs::path& dataset, const ProjectOptions& options,
                         const ImageOptions& images, Diagnostics& warnings) {
  const ReadOptions reading{options.format, read_given_names(options.names), images,
                            runtime::thread_count(options.threads)};
  Dataset set = read_folder_or_yaml(dataset, reading, warnings);
  if (const auto& range = set.images.sample_range; range && !reading.images.sample_range) {
    warnings.warn(
        {dataset},
        "the images' samples run from {0} to {1}, so the cfg has sample_range={0},{1}; if "
        "the camera's range is wider, write that there before training",
        range->low, range->high);
  }
  return set;
}

DatasetSummary summary_of(const Dataset& set) {
  DatasetSummary summary{.format = set.format,
                         .classes = std::ssize(set.names),
                         .train_images = set.count(Subset::train),
                         .valid_images = set.count(Subset::valid),
                         .test_images = set.count(Subset::test),
                         .keeps_split = set.keeps_split};
  if (set.is_for_classifier()) return summary;
  for (const Sample& sample : set.samples) summary.boxes += std::ssize(sample.objects);
  return summary;
}

void check_valid_share(std::optional<float> valid_share) {
  if (const float share = valid_share.value_or(0); std::isnan(share) || share < 0 || share >= 1) {
    fail("the share of images to validate on is {}; give one from 0 to below 1", share);
  }
}

Project make_project(const ProjectOptions& options, Diagnostics& warnings) {
  if (!options.weights.empty() && options.cfg.empty()) {
    fail_at({options.weights}, "these weights need their cfg; give that too");
  }
  check_valid_share(options.valid_share);
  const std::string name = name_for(options.dataset);
  const fs::path folder = options.output.empty() ? fs::path(name + "-project") : options.output;
  require_free_folder(folder);

  // A cfg that is given says how to read the images, but a template is chosen to suit them.
  std::optional<BaseModel> given;
  if (!options.cfg.empty()) {
    given = load_base(darknet::read_cfg_text(options.cfg), options, warnings);
  }
  const Dataset set = read_and_split(options, given, warnings);
  BaseModel base = given ? std::move(*given) : load_base(template_for(set), options, warnings);

  const Schedule schedule = schedule_for(set, !options.weights.empty());
  const AdaptedCfg cfg =
      adapt_cfg(base.cfg, base.model, set, options.size, schedule, options.seed, warnings);
  ProjectFiles files{name, cfg.text};
  if (schedule.fine_tunes) cut_backbone(base, cfg.unchanged_layers, options.weights, files);
  const bool is_in_place = write_project(folder, files, set, warnings);
  return {.folder = folder,
          .name = name,
          .backbone = files.backbone_name,
          .dataset = summary_of(set),
          .is_in_place = is_in_place,
          .base_cfg = std::filesystem::path(base.cfg.name).filename(),
          .size = cfg.size,
          .anchor_iou = cfg.anchor_iou,
          .batch = schedule.batch,
          .iterations = schedule.iterations};
}

}  // namespace gloam::project
