#include "vision/nms.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace gloam::vision {
namespace {

using Score = Candidates::Score;

/// Takes boxes in falling order of merit, and keeps those that no kept one overlaps.
class Survivors {
 public:
  Survivors(float threshold, float distance_power)
      : threshold_(threshold), distance_power_(distance_power) {}

  bool admit(const RelativeBox& box) {
    if (std::ranges::any_of(kept_, [&](const auto& kept) { return overlaps(kept, box); })) {
      return false;
    }
    kept_.push_back(box);
    return true;
  }

  void clear() { kept_.clear(); }

 private:
  bool overlaps(const RelativeBox& a, const RelativeBox& b) const {
    const float margin = iou(a, b) - threshold_;
    return margin > 0 &&
           (distance_power_ == 0 || margin > std::pow(centre_distance(a, b), distance_power_));
  }

  float threshold_;
  float distance_power_;
  std::vector<RelativeBox> kept_;
};

void sort_best_first(std::vector<Score>& scores) {
  std::ranges::stable_sort(scores, std::greater{}, &Score::value);
}

}  // namespace

void suppress_per_class(Candidates& candidates, float threshold, float distance_power) {
  sort_best_first(candidates.scores);
  std::ranges::stable_sort(candidates.scores, {}, &Score::class_id);

  Survivors survivors(threshold, distance_power);
  std::vector<Score> kept;
  for (const Score& score : candidates.scores) {
    if (!kept.empty() && kept.back().class_id != score.class_id) survivors.clear();
    if (survivors.admit(candidates.proposals[score.proposal].box)) kept.push_back(score);
  }
  sort_best_first(kept);
  candidates.scores = std::move(kept);
}

void suppress_by_objectness(Candidates& candidates, float threshold) {
  const auto& proposals = candidates.proposals;
  std::vector<int> order(proposals.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int i) { return proposals[i].objectness; });

  Survivors survivors(threshold, 0);
  std::vector<bool> kept(proposals.size());
  for (const int i : order) kept[i] = survivors.admit(proposals[i].box);
  std::erase_if(candidates.scores, [&](const Score& score) { return !kept[score.proposal]; });
  sort_best_first(candidates.scores);
}

}  // namespace gloam::vision
