#include "eval/scorer.h"

#include "runtime/settings.h"
#include "vision/propose.h"

namespace gloam::eval {

Search search_for(const darknet::Model& model, const ScoreOptions& options) {
  return options.coco ? valid_search(model) : map_search(model);
}

Scorer::Scorer(const darknet::Model& model, TestSet set, const ScoreOptions& options,
               const RunOptions& run)
    : model_(model), set_(std::move(set)), options_(options), run_(run) {
  vision::require_detector(model);
  check_options(options);
  run_.threads = runtime::thread_count(run.threads);
  const std::vector<float> zeros(model.network.parameter_count);
  const vision::ImageRunner trial(model, plan_with(zeros));
}

std::shared_ptr<const runtime::Plan> Scorer::plan_with(std::span<const float> parameters) const {
  return runtime::make_plan(model_.network.graph, parameters, *runtime::make_backend(run_),
                            run_.threads);
}

std::optional<Scores> Scorer::score(std::span<const float> parameters, Warnings& warnings,
                                    const Progress& progress, ranks::Group& group) {
  vision::ImageRunner runner(model_, plan_with(parameters));
  std::optional<Scores> scores;
  if (survey(runner, search_for(model_, options_), set_, run_.threads, warnings, progress, group) &&
      group.leads()) {
    scores = score_scenes(set_.scenes, set_.classes.names, options_);
  }
  for (Scene& scene : set_.scenes) scene.found = std::vector<Found>();
  return scores;
}

}  // namespace gloam::eval
