#pragma once

#include <chrono>
#include <filesystem>
#include <span>

#include "base/error.h"
#include "loop/chart.h"

namespace gloam::loop {

/// Keeps a run's chart and CSV up to date. Failing to write them is no reason to end a run, so it
/// is a warning.
class ChartKeeper {
 public:
  /// With an empty folder, it does nothing.
  ChartKeeper(std::filesystem::path folder, ChartSubject subject, Warnings& warnings);

  void write(std::span<const Record> history);
  /// Every few seconds, and never so often that it takes more than 1% of the time.
  void write_if_due(std::span<const Record> history);

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path folder_;
  ChartSubject subject_;
  Warnings& warnings_;
  Clock::time_point due_;
};

}  // namespace gloam::loop
