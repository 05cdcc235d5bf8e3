#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gloam/error.h"
#include "gloam/options.h"

namespace gloam::distributed {
class Group;
}

/// Training, as every front end sees it: settings go in, and an observer follows the run. This
/// header holds only plain values, so all of train/ may include it.
namespace gloam::train {

/// Darknet has a trainer for each, with its own checkpoint names and log lines.
enum class Kind { detector, classifier, text };

/// What the user asks of a run. Every path but the cfg's may be empty.
struct Settings {
  /// If there is none, `kind_of_cfg` tells it.
  std::optional<Kind> kind;
  /// The .data file or, for a text model, the text to learn from.
  std::filesystem::path data;
  /// Keys that override the .data file's, and apply even without one.
  std::map<std::string, std::string> data_overrides;
  /// For the copy that goes with the checkpoints, where no .data file gives names.
  std::vector<std::string> class_names;
  std::filesystem::path cfg;
  std::filesystem::path weights;
  /// Counts from iteration 0, whatever the weights have seen, and reads no state file.
  bool clear = false;
  /// If there is none, that of the state file, or else a random one.
  std::optional<std::uint64_t> seed;

  /// Scores the weights now and then on the .data file's `valid` images, and keeps the best.
  bool measure_score = false;
  /// For a detector's score: the epochs between measurements, the IoU that a true positive needs,
  /// and the confidence above which the report counts a detection.
  int map_epochs = 4;
  float iou_threshold = 0.5F;
  float report_threshold = 0.25F;
  /// Whether a detector's score is COCO's mAP@0.5:0.95, and not Darknet's.
  bool scores_as_coco = false;
  /// The iterations between scores, in place of what the epochs give.
  std::optional<std::int64_t> score_period;

  /// For a text model: the text of the validation loss, and whether both texts are whole numbers.
  std::filesystem::path validation_text;
  bool is_tokenized = false;

  /// Whether the cfg is written anew for each run, so that an earlier one needs its own copy.
  bool is_cfg_rewritten = false;
  /// In place of the .data file's `backup`.
  std::filesystem::path backup_folder;
  /// Where the chart and its CSV go, and the images of the first samples.
  std::filesystem::path chart_folder;
  std::filesystem::path samples_folder;
  /// The first word of the command that resumes a detector, which its state file records.
  std::string detector_command = "detector";

  Dialect dialect = Dialect::automatic;
  RunOptions run;
  WarningHandler on_warning;
  /// Is called once the files of any earlier run have been moved aside.
  std::function<void()> on_folders_ready;
  /// The ranks that share the run, or null for one process; and how many of them are on this host.
  distributed::Group* group = nullptr;
  int host_ranks = 1;
};

/// The options of a detection head that Darknet's log repeats.
struct HeadInfo {
  std::string type;  ///< The section's name.
  /// These only for [yolo] and [Gaussian_yolo].
  std::string iou_loss;
  float iou_normalizer = 0;
  float obj_normalizer = 0;
  float cls_normalizer = 0;
};

/// A run that has passed its checks, and is about to begin.
struct RunInfo {
  Kind kind = Kind::detector;
  /// Whether the user's scripts expect the log lines of pjreddie's fork.
  bool uses_pjreddie_formats = false;
  std::map<int, HeadInfo> heads;  ///< By layer.
  std::int64_t batch = 1;         ///< Samples in an iteration.
  int subdivisions = 1;
  int ranks = 1;
  std::int64_t epoch = 0;  ///< In samples.
  std::int64_t iterations_done = 0;
  std::int64_t last_iteration = 0;  ///< 0 if there is no end.
  std::uint64_t seed = 0;
  /// The state file from which it resumes, if any.
  std::filesystem::path state_file;
  std::string score_name;  ///< Empty if nothing is scored.
};

/// The figures of one iteration. A run's history is a list of these, by rising iteration.
struct Record {
  std::int64_t iteration = 0;  ///< From 1.
  float loss = 0;
  float average_loss = 0;  ///< Darknet's running average.
  float rate = 0;
  /// These two only where the model was validated.
  std::optional<float> validation_loss;
  std::optional<float> score;  ///< mAP or top-1 accuracy, from 0 to 1.

  friend bool operator==(const Record&, const Record&) = default;
};

/// What Darknet logs for a detection head. A mean over nothing is 0.
struct HeadStatistics {
  int positives = 0;
  /// Means over the positives.
  double iou = 0;
  double class_probability = 0;
  double objectness = 0;
  /// The fractions of positives whose IoU is above 0.5 and 0.75.
  double recall_50 = 0;
  double recall_75 = 0;
  /// The mean over all boxes, which Darknet calls "No Obj".
  double any_objectness = 0;
  /// Σδ², and the part of it that is not the coordinates', times obj_normalizer.
  double total_loss = 0;
  double class_loss = 0;
};

struct HeadReport {
  int layer = 0;
  HeadStatistics statistics;
};

struct IterationResult {
  Record record;
  std::optional<float> best_score;
  std::uint64_t seen = 0;
  double loading_seconds = 0;  ///< Spent waiting for samples.
  double training_seconds = 0;
  /// For each mini-batch, and within it for each detection head.
  std::vector<HeadReport> heads;
};

struct Score {
  float value = 0;  ///< From 0 to 1. More is better.
  /// Darknet's lines about it, for a log.
  std::string report;
  /// What must be said wherever it is shown, such as "on 8 of 58 images". Usually empty.
  std::string caveat;
  /// False for a score on part of the images, or on training images.
  bool picks_best = true;
};

/// Follows a run, on the thread that started it. In a group of ranks, `should_stop` and `on_saving`
/// may also be called on another thread, while no other call is made.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Before the start: says where an earlier run's files were moved, or where the chart goes.
  virtual void on_note(const std::string& /*note*/) {}
  /// Before the start: the chart goes into this folder, and not into that of the settings.
  virtual void on_chart_folder(const std::filesystem::path& /*folder*/) {}
  virtual void on_start(const RunInfo& /*run*/) {}
  /// The weights have been updated. Checkpoints and scoring come next.
  virtual void on_update(const IterationResult& /*result*/) {}
  virtual void on_saving(const std::filesystem::path& /*weights*/) {}
  virtual void on_scoring() {}
  virtual void on_score(std::int64_t /*iteration*/, const Score& /*score*/, bool /*is_best*/) {}
  /// All of the iteration is done, and the result has its score.
  virtual void on_iteration(const IterationResult& /*result*/) {}

  /// Asked before each iteration, and between the images of a scoring. If it says yes, the run
  /// saves a checkpoint and returns. If it throws, the run saves one and passes the exception on.
  virtual bool should_stop() const { return false; }
};

struct Outcome {
  /// The checkpoint that the run ended with.
  std::filesystem::path weights;
  /// False if the observer stopped it before `max_batches`.
  bool is_finished = false;
  /// The checkpoint with the best score. Empty if there is none.
  std::filesystem::path best_weights;
};

/// What the parts of a run take on this machine, in seconds.
struct Pace {
  /// To load one from the cache and learn from it, on average over the run's sizes.
  double mini_batch = 0;
  double update = 0;
  /// To read one image from its file.
  double decoding = 0;
  /// How many images are read only once.
  std::int64_t cached_images = 0;
};

/// Trains for about so many seconds, in this process alone, and writes nothing. Throws what `run`
/// would at its start.
Pace measure_pace(Settings settings, double seconds);

/// A network with detection heads is a detector, one whose input is a vector is a text model, and
/// any other is a classifier. Throws Error if the cfg is wrong.
Kind kind_of_cfg(const std::filesystem::path& cfg, Dialect dialect);

/// Checks all that it can, and then trains until `max_batches` or until the observer stops it.
/// Whatever Error it throws, each checkpoint is whole. See docs/files.md.
///
/// All ranks of the settings' group call it, and only rank 0 gets an outcome. Any other rank that
/// catches an error from it must report that to the group.
Outcome run(Settings settings, Observer& observer);

}  // namespace gloam::train
