#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/image.h"
#include "darknet/model.h"
#include "gloam/options.h"
#include "train/checkpoint/store.h"
#include "train/data/source.h"
#include "train/distributed/group.h"
#include "train/score/scores.h"
#include "train/score/test_set.h"
#include "train/trainer/trainer.h"
#include "train/training.h"

namespace gloam::loop {

using checkpoint::Scoring;
using train::HeadReport;
using train::IterationResult;
using train::Kind;
using train::Observer;
using train::Record;
using train::Score;
using train::Settings;

/// For a network whose input changes size during training.
struct Scaling {
  std::function<Size(std::int64_t iteration)> size_at;
  Size largest;
};

/// Everything in which the training of one kind of model differs from that of another.
struct Task {
  std::unique_ptr<const data::Source> training;
  /// May be null. The validation loss is taken at the cfg's size on the first few iterations of
  /// seed 0, so these should be a fair sample, and not augmented.
  std::unique_ptr<const data::Source> validation;
  std::optional<Scaling> scaling;
  /// Of both sources' samples, in place of the cfg's size.
  std::optional<Size> window;
  std::optional<Scoring> scoring;
  /// For the images of samples.
  std::vector<std::string> class_names;
  /// Of the training samples and their labels, and of the validation's.
  std::uint64_t fingerprint = 0;
  std::uint64_t validation_fingerprint = 0;
};

/// What a task is made from. All that it refers to outlives the task.
struct TaskInputs {
  /// Its parameters may be empty.
  const darknet::Model& model;
  /// The .data file. Without one, it has no keys.
  const darknet::Section& data;
  train::Batching batching;
  std::uint64_t seed = 0;
  RunOptions run;
  Diagnostics& warnings;
  std::function<bool()> should_stop;
  distributed::Group& group = distributed::Group::alone();
};

struct TaskMaker {
  Kind kind = Kind::detector;
  /// Checks every file that the task will read. Throws Error, with one problem on each line.
  std::function<Task(const TaskInputs&)> make;
  /// The arguments of the command that trains so, without the weights.
  std::vector<std::string> command;
};

/// The task of this kind, on the files that the settings name. The settings must outlive it.
TaskMaker task_maker(Kind kind, const Settings& settings);

/// Of the metric, the images and their labels.
std::uint64_t scoring_fingerprint(const score::TestSet& set, const score::ScoreOptions& options);

}  // namespace gloam::loop
