#include "api/training_run.h"
#include "loop/detector_task.h"

namespace gloam {

TrainingResult train_detector(const std::filesystem::path& data, const std::filesystem::path& cfg,
                              const TrainingOptions& options) {
  return detail::run_training(data, cfg, options,
                              loop::detector_task({.measures_map = options.keep_best}));
}

}  // namespace gloam
