#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "frontends/cli/console.h"
#include "train/training.h"

namespace gloam::cli {

/// Shows a run to its user, and stops it at their signal.
class TrainingDisplay : public train::Observer {
 public:
  void on_note(const std::string& note) override { print_note(note); }
  void on_chart_folder(const std::filesystem::path& folder) override {
    if (follow_chart) follow_chart(folder);
  }
  void on_start(const train::RunInfo& run) override;
  void on_update(const train::IterationResult& result) override;
  bool should_stop() const override { return StopSignals::received() != 0; }

  /// Says how long the run took, and where its time went.
  void print_summary() const;

  std::function<void(const std::filesystem::path& folder)> follow_chart;

 protected:
  const train::RunInfo& run() const { return run_; }
  /// Over the last few iterations.
  double samples_per_second() const;
  /// Nothing for a run that has no end.
  std::optional<double> seconds_left() const;

 private:
  train::RunInfo run_;
  std::optional<StopSignals> signals_;
  Stopwatch stopwatch_;
  std::int64_t iterations_ = 0;  ///< Of this process, as are the times.
  double loading_seconds_ = 0;
  double recent_step_seconds_ = 0;
};

/// What is printed where the output is no terminal: Darknet's log, or a line for each twentieth.
enum class TrainingLines { darknet, brief };

/// On a terminal it is a progress bar.
std::unique_ptr<TrainingDisplay> make_training_display(TrainingLines lines);

/// Ctrl-C also ends the `tee` that takes the log, and the checkpoint must still be written. A file
/// past the size limit is an error to report.
void survive_broken_outputs();

/// The exit status of a run that was stopped.
int status_after_stop();

}  // namespace gloam::cli
