#pragma once

#include <functional>
#include <optional>

#include "darknet/model.h"
#include "darknet/section.h"
#include "eval/scores.h"
#include "eval/test_set.h"
#include "gloam/options.h"

namespace gloam::eval {

/// Is told how many images are done, of how many. Returns false to give up.
using Progress = std::function<bool(std::size_t done, std::size_t total)>;

/// Scores a detector's parameters on a data set, again and again, as `detector train -map` does.
class Scorer {
 public:
  /// Throws Error if there is not the memory to run the model, which must have parameters. None is
  /// held between evaluations.
  Scorer(const darknet::Model& model, TestSet set, const ScoreOptions& options,
         const RunOptions& run);

  /// Runs `model.network`, which is for one image, with `model.parameters`. None if `progress`
  /// gave up.
  std::optional<Scores> score(const darknet::Model& model, Warnings& warnings,
                              const Progress& progress = {});

 private:
  TestSet set_;
  ScoreOptions options_;
  RunOptions run_;
};

}  // namespace gloam::eval
