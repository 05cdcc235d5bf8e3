#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gloam/error.h"
#include "gloam/export.h"
#include "gloam/options.h"

namespace gloam {

/// Where a run stands after one iteration.
struct TrainingProgress {
  std::int64_t iteration = 0;       ///< From 1, and counting those before a resumption.
  std::int64_t last_iteration = 0;  ///< The cfg's `max_batches`.
  float loss = 0;
  float average_loss = 0;
  float learning_rate = 0;
  /// These two only at the iterations at which they are measured. A score is from 0 to 1: a
  /// detector's mAP, or a classifier's top-1 accuracy.
  std::optional<float> validation_loss;
  std::optional<float> score;
  std::optional<float> best_score;
  /// What to show beside this iteration's score, such as "on 8 of 58 images" or "a score on
  /// training images". Those two never count for `best_score`. Usually it is empty.
  std::string score_caveat;
};

struct TrainOptions {
  /// A checkpoint to resume from, or the first layers of another model. If empty, all is random.
  std::filesystem::path weights;
  /// Starts at iteration 1, however long the weights were trained.
  bool clear = false;
  /// The same seed gives the same weights. Without one, a resumed run keeps its own, and a new run
  /// draws one.
  std::optional<std::uint64_t> seed;
  /// Measures the score now and then, on the .data file's `valid` images. The weights that score
  /// best are saved too.
  bool measure_score = false;
  /// For checkpoints. If empty, the .data file's `backup`, or else backup/. An earlier run
  /// in there is moved aside, and `on_warning` is told where.
  std::filesystem::path backup_folder;
  /// For chart.png and chart.csv. If empty, there are none.
  std::filesystem::path chart_folder;
  Dialect dialect = Dialect::automatic;
  RunOptions run;
  WarningHandler on_warning;
  /// Called on the caller's thread. If it returns false, the run saves a checkpoint and ends.
  std::function<bool(const TrainingProgress&)> on_iteration;
  /// For a detector's score, as `-mAP_epochs` and `-iou_thresh`: the passes over the images between
  /// measurements (at least 100 iterations), and the IoU that a true positive needs.
  int map_epochs = 4;
  float iou_threshold = 0.5F;
  /// Asked on the caller's thread, before each iteration and between the images of a scoring. Once
  /// it returns true, the run saves a checkpoint and ends. If it throws a std::exception, the run
  /// saves one and passes that on.
  std::function<bool()> should_stop;
};

struct TrainingResult {
  /// The last checkpoint. Give it to Model::load, or to another run, which resumes exactly.
  std::filesystem::path weights;
  /// False if `on_iteration` or `should_stop` stopped the run early.
  bool is_finished = false;
  std::uint64_t seed = 0;
  TrainingProgress progress;
};

/// The flags of `gloam train`. What is left out is chosen to suit the data and the rest.
struct FineTuneOptions {
  /// What to start from, as `Model::load` takes it. A trained project makes this a second round.
  std::filesystem::path model;
  /// The project's folder. By default it is NAME-project, in the working folder.
  std::filesystem::path output;
  /// At most one of these three. The time is that of the whole call.
  std::optional<std::chrono::duration<double>> time;
  std::optional<int> epochs;
  std::optional<int> iterations;
  std::optional<int> batch;
  /// The network's input. Give both or neither.
  std::optional<int> width;
  std::optional<int> height;
  std::optional<std::uint64_t> seed;
  /// False where left and right tell classes apart.
  bool flip = true;
  /// The classes' names in order, one on each line. By default they come from the data.
  std::filesystem::path names_file;
  /// For a folder with labels in several layouts: "labels", "voc", "coco" or "folders".
  std::string layout;
  /// The share of images to validate on. By default it is the data's own split, or else 0.2.
  std::optional<float> valid_share;
  OnnxOptions onnx;
  RunOptions run;
  WarningHandler on_warning;
  /// These three are as in `LoadOptions`, for finding and downloading the model.
  std::function<void(std::string_view message)> on_note;
  std::function<void(std::int64_t bytes_done, std::int64_t bytes_total)> on_progress;
  bool progress_bar = false;
  /// These two are as in `TrainOptions`. A detector's score is its mAP@0.5:0.95.
  std::function<bool(const TrainingProgress&)> on_iteration;
  std::function<bool()> should_stop;
};

struct FineTuneResult : TrainingResult {
  /// Give it to Model::load, which takes its best weights.
  std::filesystem::path project;
  /// With the seed, these four repeat the run.
  int iterations = 0;
  int batch = 0;
  int width = 0;
  int height = 0;
  /// The rest is for a finished run with validation images. The scores are of the best weights.
  std::filesystem::path report;
  std::optional<double> map50;
  std::optional<double> map50_95;
  std::optional<double> top1;
};

/// Does what `gloam train` does: makes a project of one or more folders of labelled images, trains
/// it and scores it. The same call again resumes. It throws as `train_detector` does.
GLOAM_API FineTuneResult fine_tune(const std::vector<std::filesystem::path>& data,
                                   const FineTuneOptions& options = {});

/// Trains as `gloam detector train` does. Throws Error before the first iteration if a file is
/// wrong, memory is short or another run is writing to the backup folder, and later if the loss is
/// not finite or a checkpoint cannot be written.
GLOAM_API TrainingResult train_detector(const std::filesystem::path& data,
                                        const std::filesystem::path& cfg,
                                        const TrainOptions& options = {});

/// Trains as `gloam classifier train` does, and throws as `train_detector` does.
GLOAM_API TrainingResult train_classifier(const std::filesystem::path& data,
                                          const std::filesystem::path& cfg,
                                          const TrainOptions& options = {});

/// What a character RNN learns from.
struct TrainingText {
  std::filesystem::path file;
  /// Another text, for the validation loss. It may be empty.
  std::filesystem::path validation_file;
  /// The files hold whole numbers with white space between them. Otherwise each byte is a symbol.
  bool is_tokenized = false;
};

/// Trains as `gloam rnn train` does, and throws as `train_detector` does. There is no score, so
/// `measure_score` is an Error.
GLOAM_API TrainingResult train_text_model(const TrainingText& text,
                                          const std::filesystem::path& cfg,
                                          const TrainOptions& options = {});

/// Trains a detector, a classifier or a text model, whichever the cfg describes. `data` is the
/// .data file or, for a text model, a text in which each byte is a symbol.
GLOAM_API TrainingResult train_model(const std::filesystem::path& data,
                                     const std::filesystem::path& cfg,
                                     const TrainOptions& options = {});

}  // namespace gloam
