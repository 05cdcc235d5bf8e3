#pragma once

#include <cstdint>
#include <optional>

namespace gloam::loop {

/// The figures of one iteration. A run's history is these, by rising iteration.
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

}  // namespace gloam::loop
