#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/catalogue.h"
#include "gloam/options.h"
#include "tools/project/project.h"
#include "tools/validate/validate.h"
#include "train/training.h"

/// `gloam train`: from labelled images to a trained, scored model. docs/training.md has the rules.
namespace gloam::finetune {

/// What the user asks of a run. All that is left out is chosen to suit the data and the rest.
struct Wishes {
  /// At most one of these three.
  std::optional<double> seconds;
  std::optional<int> epochs;
  std::optional<int> iterations;
  std::optional<int> batch;
  std::optional<Size> size;
  std::optional<std::uint64_t> seed;
};

/// What those come to.
struct Plan {
  Size size;
  /// Of the crops that it trains on, if they are smaller than that.
  std::optional<Size> window;
  int batch = 0;
  int subdivisions = 1;
  int iterations = 0;
  std::int64_t training_images = 0;

  double epochs() const {
    return static_cast<double>(iterations) * batch / static_cast<double>(training_images);
  }
  /// The flags that ask for just this.
  std::string flags() const;
};

struct Request {
  /// Each is what `gloam init` reads, or a project. Nothing in a folder of images is changed.
  std::vector<std::filesystem::path> data;
  /// As `engine::find_model` takes it. By default it is the catalogue's best for the task.
  std::filesystem::path model;
  /// The project's folder. By default it is NAME-project, with a number if another run has that.
  std::filesystem::path output;
  Wishes wishes;
  /// Whether samples are mirrored at random.
  bool flips = true;
  /// As in `project::ProjectOptions`.
  std::filesystem::path names;
  std::optional<project::DatasetFormat> format;
  std::optional<float> valid_share;

  OnnxOptions onnx;
  RunOptions run;
  engine::FetchOptions fetch;
  WarningHandler on_warning;
  /// A new project has been made from this model.
  std::function<void(const project::Project& made)> on_project;
  /// Before the first iteration of a new run.
  std::function<void(const Plan& plan)> on_plan;
  /// As in `train::Settings`.
  distributed::Group* group = nullptr;
  int host_ranks = 1;
};

struct Result {
  std::filesystem::path project;
  Plan plan;
  train::Outcome outcome;
  /// These only for a finished run, and only if the project has validation images.
  std::variant<std::monostate, validate::DetectorResult, validate::ClassifierResult> score;
  std::filesystem::path report;
  bool is_detector = true;
};

/// Makes the project or finds it again, plans the run or resumes it, trains, and scores the best
/// weights. All ranks call it, as they do `train::run`, and must see the same files.
Result run(const Request& request, train::Observer& observer);

/// Of a time such as "90s", "5m", "1.5h" or "1h30m". Throws Error for any other text.
double seconds_in(std::string_view time);

}  // namespace gloam::finetune
