#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "train/checkpoint/run_folders.h"
#include "train/distributed/group.h"
#include "train/loop/prefetcher.h"
#include "train/loop/task.h"
#include "train/trainer/trainer.h"
#include "train/training.h"

/// The one training loop, which serves detectors, classifiers and text models.
namespace gloam::loop {

/// All of a run's files, read and checked. Nothing has been written yet.
class RunInputs : public checkpoint::StartingPoint {
 public:
  /// Throws one Error with all the problems that `gloam check` would find. In a group, it also
  /// makes sure that all ranks have the same files.
  RunInputs(const Settings& settings, const TaskMaker& maker, const Observer& observer,
            Diagnostics& warnings);
  RunInputs(const RunInputs&) = delete;
  RunInputs& operator=(const RunInputs&) = delete;

  Task task;

 private:
  struct Definition;

  static Definition read_definition(const Settings& settings, Kind kind, Diagnostics& warnings);
  RunInputs(Definition definition, const Settings& settings, const TaskMaker& maker,
            const Observer& observer, Diagnostics& warnings);

  void load_weights(const Settings& settings, Diagnostics& warnings);
  void check_state(const Settings& settings, Diagnostics& warnings);
  void confirm_with_ranks(const Settings& settings) const;
};

/// The parts of a run that hold much memory.
struct RunResources {
  std::unique_ptr<train::Trainer> trainer;
  /// Null if the task has no validation.
  std::unique_ptr<train::MiniBatchPass> validation;
  /// What each Prefetcher of the run needs room for.
  Prefetcher::Capacity capacity;
  /// The memory that is left over, when all else that the run will need is taken off.
  std::int64_t spare_bytes = 0;
};

/// Makes sure that there is the memory for the whole run: for its largest size, its validation and
/// scoring, its loading and its checkpoints. If not, the Error gives a `subdivisions` that fits.
RunResources allocate_resources(const RunInputs& inputs, const RunOptions& options);

/// Those of the task's sources that have one, the training source's first.
std::vector<data::ImageCache*> image_caches(const Task& task);

/// Gives them a quarter of the spare memory that the loaders leave, and at most 1 GiB.
void size_image_caches(const Task& task, const RunResources& resources, int host_ranks);

/// Makes the trainer ready for its first iteration, from the inputs' state and in the settings'
/// group, and tells the observer. The inputs then no longer have their parameters or their state.
void begin_run(RunInputs& inputs, const RunResources& resources, const Settings& settings,
               Kind kind, Observer& observer, Diagnostics& warnings);

/// Does nothing if the trainer has that size already.
void resize(train::Trainer& trainer, const Size& size);

/// Loads and trains on the mini-batches that fall to one rank, which for a lone process is all.
class Worker {
 public:
  using OnBatch = std::function<void(const data::MiniBatch& batch, int subdivision)>;

  /// The arguments must outlive it.
  Worker(const RunInputs& inputs, const RunResources& resources, const distributed::Group& group);

  /// One iteration, to the end of its update. `on_batch` sees each mini-batch before the trainer
  /// does. The result has no average loss or score, and only this rank's heads. Throws Diverged.
  IterationResult train(const OnBatch& on_batch = {});

 private:
  std::optional<Prefetcher::Order> next_order();
  void learn_from(const data::MiniBatch& batch, IterationResult& result);

  const RunInputs& inputs_;
  train::Trainer& trainer_;
  const distributed::Group& group_;
  data::Position next_position_;
  Prefetcher prefetcher_;
};

/// Rank 0 runs the loop as a lone process does, and takes every decision. Through this it asks the
/// other ranks for their share of the work, and collects their reports. With no other rank, each
/// call does only rank 0's own work.
class Coordinator {
 public:
  /// The arguments must outlive it.
  Coordinator(distributed::Group& group, const RunResources& resources)
      : group_(group), resources_(resources) {}

  /// `own_share` is rank 0's. The result has all ranks' heads, in the order of the subdivisions.
  IterationResult train(const std::function<IterationResult()>& own_share);
  std::optional<float> validation_loss(const data::Source& source, int mini_batches);
  /// Of these parameters or, without any, of the trainer's. Nothing if it gave up, or read no
  /// image.
  std::optional<Score> score(const Scoring& scoring, Diagnostics& warnings,
                             std::span<const float> parameters = {});
  /// Ends the others' `follow`.
  void dismiss();

  /// Those that the others have reported since the last call.
  void pass_on_warnings(Diagnostics& warnings);
  /// Whether another rank's observer does.
  bool should_stop() const { return should_stop_; }

 private:
  /// Gives each rank's heads.
  std::vector<std::vector<HeadReport>> gather_reports();

  distributed::Group& group_;
  const RunResources& resources_;
  std::set<std::string> seen_warnings_;
  std::vector<std::string> new_warnings_;
  bool should_stop_ = false;
};

/// Whether that is another rank's Diverged.
bool is_divergence(const distributed::Failure& failure);

/// The others' side. The observer is told only of the start, and is asked whether to stop.
void follow(const Settings& settings, const TaskMaker& maker, Observer& observer);

/// As `train::measure_pace`.
train::Pace rehearse(const Settings& settings, const TaskMaker& maker, double seconds);

/// As `train::run`, for any task. The settings must have a group.
train::Outcome run(const Settings& settings, const TaskMaker& maker, Observer& observer);

}  // namespace gloam::loop
