#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/model_files.h"
#include "engine/session.h"
#include "gloam/options.h"
#include "gloam/results.h"
#include "train/evaluation.h"

/// `gloam val`: scores a model on labelled images in any layout. It writes no file.
namespace gloam::validate {

struct Request {
  /// A folder that `gloam init` reads, its YAML or COCO file, a project's folder, a .data file or a
  /// list of images.
  std::filesystem::path data;
  /// Its `run` is not used.
  EvaluateOptions options;
  /// A list or a .data file is scored as `detector map` does it: by class number, and over all the
  /// model's classes. Names still decide where they show that the numbers are another model's.
  bool is_as_detector_map = false;
  /// Once all the files have been checked.
  std::function<void(std::size_t images)> on_start;
};

/// How the data's classes were paired with the model's.
struct ClassPairing {
  bool is_by_name = false;
  /// The data's name and the model's, where they differ in more than letter case.
  std::vector<std::pair<std::string, std::string>> synonyms;
  /// The data's classes that the model lacks, each with its count of objects or images.
  std::vector<std::pair<std::string, std::int64_t>> unmatched;
};

/// What a score was measured on.
struct Scope {
  /// Such as "YOLO label files".
  std::string layout;
  Split split = Split::all;
  ClassPairing classes;
};

struct DetectorResult {
  Evaluation evaluation;
  Scope scope;
  train::MapResult details;
};

/// An image and a classifier's best answer for it.
struct Answer {
  std::string path;
  int truth = 0;
  int predicted = 0;
  float score = 0;
  float truth_score = 0;
};

struct ClassifierResult {
  ClassifierEvaluation evaluation;
  Scope scope;
  train::Coverage coverage;
  std::string protocol;
  /// By class id.
  std::vector<std::string> names;
  std::vector<Answer> answers;
  ImageOptions image_options;
};

/// Both throw Error before they run the network, if the data is faulty or has none of the model's
/// classes. Any callback may throw to cancel them.
DetectorResult score_detector(engine::Session& session, const Request& request);
ClassifierResult score_classifier(engine::Session& session, const Request& request);

/// Throws the Error that scoring would if the options make no sense for the model.
void check_options(const ModelSpec& model, const EvaluateOptions& options);

/// The .data file of the project that a model belongs to. Throws Error if there is none.
std::filesystem::path data_of_model(const engine::ModelFiles& files);

/// The canonical path of the folder that holds a user's data set. Nothing for a project, a .data
/// file or a list, whose images may be anywhere.
std::optional<std::filesystem::path> folder_of_data_set(const std::filesystem::path& data);

/// Loads the modules that reading may need, for a caller that must choose when that happens.
void load_modules();

/// "val", "test", "train" or "all".
std::string_view word_for(Split split);

}  // namespace gloam::validate
