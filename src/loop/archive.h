#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "loop/checkpoint_names.h"
#include "loop/observer.h"
#include "loop/start.h"
#include "train/trainer.h"

namespace gloam::loop {

/// A copy of a trainer between two iterations.
struct Snapshot {
  explicit Snapshot(const train::Trainer& trainer);

  std::int64_t iteration;
  std::uint64_t seen;
  Buffer parameters;
  Buffer averaged_parameters;
  train::TrainerState state;
};

/// A run's history, its best score, and its checkpoints in the backup folder.
class Archive {
 public:
  /// Makes the folder, and takes over the history of the start's state. All arguments must outlive
  /// it.
  Archive(const Start& start, const Settings& settings, Kind kind, Observer& observer,
          Warnings& warnings);

  const CheckpointNames& names() const { return names_; }
  std::vector<Record>& history() { return state_.history; }
  const std::vector<Record>& history() const { return state_.history; }
  std::optional<float> best_score() const { return state_.best_score; }
  /// The last checkpoint that was written, or else the one that the run went on from, if any.
  const std::filesystem::path& latest() const { return latest_; }
  /// The iteration that it is from.
  std::int64_t latest_iteration() const { return latest_iteration_; }

  /// Writes it to each of these, in order. Later records are dropped from the history.
  void save(Snapshot snapshot, std::span<const std::filesystem::path> paths);

  /// Finite weights may still be ruined, which only the next loss shows. So the checkpoint before
  /// the latest is kept until this is given a sane one.
  void note_loss(float loss);
  /// After a divergence: undoes an unproven checkpoint, and says in a line which one is good.
  std::string fall_back();
  /// At any other end: lets the latest checkpoint stand.
  void settle() const;

  /// A resumed run may find a _best.weights that its state knows nothing of: its own from a later
  /// iteration or under another metric, or Darknet's. The first call takes its score for the one to
  /// beat, unless it is another run's.
  void heed_stored_best(const Scoring& scoring);
  /// Notes the score in the last record, and says whether it beats all before it.
  bool note_score(float score);

 private:
  std::optional<float> score_of_stored_best(const Scoring& scoring) const;
  void keep_if_proven(const std::filesystem::path& path);

  const Start& start_;
  Observer& observer_;
  Warnings& warnings_;
  CheckpointNames names_;
  RunState state_;
  std::filesystem::path latest_;
  std::int64_t latest_iteration_;
  bool is_latest_proven_ = false;
  /// The last checkpoint that was followed by a sane loss.
  std::filesystem::path proven_;
  /// The name that it had, if another has taken that since.
  std::filesystem::path displaced_from_;
  bool may_have_stored_best_;
};

}  // namespace gloam::loop
