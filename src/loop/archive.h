#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "loop/checkpoint_names.h"
#include "loop/observer.h"
#include "loop/start.h"
#include "train/trainer.h"

namespace gloam::loop {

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

  /// Writes the trainer's present state to each of these, in order.
  void save(const train::Trainer& trainer, std::span<const std::filesystem::path> paths);

  /// A resumed run may find a _best.weights that its own state knows nothing of: from a later
  /// iteration, or from Darknet. The first call takes its score for the one to beat.
  void heed_stored_best(const Scoring& scoring);
  /// Notes the score in the last record, and says whether it beats all before it.
  bool note_score(float score);

 private:
  std::optional<float> score_of_stored_best(const Scoring& scoring) const;

  const Start& start_;
  Observer& observer_;
  Warnings& warnings_;
  CheckpointNames names_;
  RunState state_;
  std::filesystem::path latest_;
  bool may_have_stored_best_;
};

}  // namespace gloam::loop
