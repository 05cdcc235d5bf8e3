#include "gloam/evaluation.h"

#include "api/session.h"
#include "eval/scorer.h"
#include "runtime/settings.h"
#include "vision/propose.h"

namespace gloam {

Evaluation evaluate_detector(const Model& model, const std::filesystem::path& image_list,
                             const EvaluateOptions& options) {
  const eval::ScoreOptions scoring{options.protocol == EvaluationProtocol::coco, options.threshold,
                                   options.iou_threshold, options.recall_points};
  check_options(scoring);
  const detail::ModelData& loaded = *detail::ModelData::of(model);
  vision::require_detector(loaded.darknet);
  detail::Session session(model, options.run);

  Warnings warnings(options.on_warning);
  const int threads = runtime::thread_count(options.run.threads);
  eval::TestSet set = eval::read_test_set({.list = image_list, .annotations = options.annotations},
                                          {loaded.names}, threads, warnings);
  survey(session, search_for(loaded.darknet, scoring), set, threads, warnings);
  warnings.summarize();

  const eval::Scores scores = score_scenes(set.scenes, set.classes.names, scoring);
  Evaluation result{.mean_average_precision = scores.mean_average_precision,
                    .precision = scores.counts.precision(),
                    .recall = scores.counts.recall(),
                    .best_threshold = scores.best.threshold,
                    .images = scores.images};
  for (const eval::ClassScores& one : scores.classes) {
    result.classes.push_back({one.class_id, one.name, one.average_precision, one.counts.hits,
                              one.counts.false_alarms, one.counts.misses()});
  }
  return result;
}

}  // namespace gloam
