#pragma once

#include <memory>
#include <optional>

#include "loop/prefetcher.h"
#include "loop/start.h"
#include "train/trainer.h"

namespace gloam::loop {

/// The parts of a run that hold much memory.
struct Engine {
  std::unique_ptr<train::Trainer> trainer;
  /// Null if the task has no validation.
  std::unique_ptr<train::ValidationPass> validation;
  /// For a Prefetcher.
  Prefetcher::Capacity capacity;
};

/// Makes sure that there is the memory for the whole run: for its largest size, its validation and
/// scoring, its loading and its checkpoints. If not, the Error gives a `subdivisions` that fits.
Engine make_engine(const Start& start, const RunOptions& options);

/// Unless the trainer has that size already.
void resize(train::Trainer& trainer, const InputSize& size);

/// Puts a mini-batch's samples into the trainer, and gives their truth.
train::Truth feed(train::Trainer& trainer, const data::MiniBatch& batch);

/// The mean loss of the source's first mini-batches; nothing if it is not finite.
std::optional<float> validation_loss(const Engine& engine, const data::Source& source,
                                     int mini_batches);

}  // namespace gloam::loop
