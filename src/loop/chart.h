#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "loop/history.h"

/// Each file is replaced whole, so it can be watched during a run.
namespace gloam::loop {

/// What a chart shows besides the history.
struct ChartSubject {
  std::string title;                ///< Any bytes, such as the cfg's name.
  std::int64_t last_iteration = 0;  ///< Where the run is to end.
  std::string score_name;           ///< Such as "mAP@0.5" or "top-1 accuracy".
};

/// Draws the losses, and the scores if there are any, into a PNG file. It needs the images module:
/// see `media::has_images_module`.
void write_chart(const std::filesystem::path& path, std::span<const Record> history,
                 const ChartSubject& subject);

/// A row of names, and then a row for each record. A figure that a record lacks is an empty cell.
void write_csv(const std::filesystem::path& path, std::span<const Record> history);

}  // namespace gloam::loop
