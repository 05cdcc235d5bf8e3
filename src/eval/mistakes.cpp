#include "eval/mistakes.h"

#include <algorithm>
#include <functional>

namespace gloam::eval {

Review review(const Scene& scene, const ScoreOptions& options) {
  const Verdicts verdicts = judge(scene, options);
  std::vector<bool> is_found(scene.truths.size());
  Review result;
  for (std::size_t i = 0; i < verdicts.size() && scene.found[i].score > options.threshold; ++i) {
    if (verdicts[i].kind == Verdict::Kind::hit) {
      result.hits.push_back(scene.found[i]);
      is_found[verdicts[i].truth] = true;
    } else if (verdicts[i].kind == Verdict::Kind::false_alarm) {
      result.false_alarms.push_back(scene.found[i]);
    }
  }
  for (std::size_t i = 0; i < scene.truths.size(); ++i) {
    if (!is_found[i] && scene.truths[i].kind == Truth::Kind::plain) {
      result.misses.push_back(scene.truths[i]);
    }
  }
  return result;
}

Confusions count_confusions(std::span<const Scene> scenes, const ScoreOptions& options) {
  Confusions confusions;
  for (const Scene& scene : scenes) {
    Review outcome = review(scene, options);
    std::vector<Truth>& misses = outcome.misses;
    for (const Found& hit : outcome.hits) ++confusions[{hit.class_id, hit.class_id}];
    for (const Found& alarm : outcome.false_alarms) {
      const auto overlap = [&](const Truth& miss) {
        return miss.class_id == alarm.class_id ? 0 : vision::iou(miss.box, alarm.box);
      };
      const auto beneath = std::ranges::max_element(misses, {}, overlap);
      if (beneath != misses.end() && overlap(*beneath) > options.iou_threshold) {
        ++confusions[{beneath->class_id, alarm.class_id}];
        misses.erase(beneath);
      } else {
        ++confusions[{no_class, alarm.class_id}];
      }
    }
    for (const Truth& miss : misses) ++confusions[{miss.class_id, no_class}];
  }
  return confusions;
}

std::vector<std::size_t> worst_scenes(std::span<const Scene> scenes, const ScoreOptions& options,
                                      std::size_t most) {
  std::vector<std::size_t> mistakes(scenes.size());
  std::vector<std::size_t> worst;
  for (std::size_t index = 0; index < scenes.size(); ++index) {
    mistakes[index] = review(scenes[index], options).mistakes();
    if (mistakes[index] > 0) worst.push_back(index);
  }
  std::ranges::stable_sort(worst, std::greater{},
                           [&](std::size_t index) { return mistakes[index]; });
  worst.resize(std::min(worst.size(), most));
  return worst;
}

}  // namespace gloam::eval
