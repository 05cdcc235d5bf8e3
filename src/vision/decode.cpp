#include "vision/decode.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "vision/box_coder.h"

namespace gloam::vision {
namespace {

using darknet::Head;
using darknet::Tree;

void softmax(std::span<float> values) {
  std::ranges::transform(values, values.begin(), Softmax(values));
}

/// pjreddie's walk down the tree. It multiplies probabilities that are already absolute, which
/// stops it early; his published threshold of 0.5 is tuned to that.
int descend(const Tree& tree, std::span<const float> probabilities, float threshold) {
  int accepted = Tree::none;
  float product = 1;
  for (int group = 0; group != Tree::none; group = tree.child_groups[accepted]) {
    const auto siblings = probabilities.subspan(tree.groups[group].first, tree.groups[group].size);
    const auto best = static_cast<int>(&*std::ranges::max_element(siblings) - probabilities.data());
    product *= probabilities[best];
    if (!(product > threshold)) return accepted == Tree::none ? best : accepted;
    accepted = best;
  }
  return accepted;
}

class Decoder {
 public:
  Decoder(const Head& head, const Shape& grid, Thresholds thresholds, Candidates& candidates)
      : head_(head),
        coder_(head, grid),
        thresholds_(thresholds),
        candidates_(candidates),
        // A little low, so that rounding cannot reject what the exact test below would pass.
        hopeless_(head.new_coords ? thresholds.score
                                  : std::log(thresholds.score / (1 - thresholds.score)) - 0.01F),
        entries_(head.classes + 1) {}

  void decode_box(const float* raw, const Place& place) {
    if (!head_.background && raw[head_.coords] <= hopeless_) return;
    if (!std::all_of(raw, raw + head_.entries(), [](float x) { return std::isfinite(x); })) {
      candidates_.has_overflowed = true;
      return;
    }
    const float objectness = head_.background ? 1 : coder_.squashed(raw[head_.coords]);
    if (!(objectness > thresholds_.score)) return;

    const std::size_t scores_before = candidates_.scores.size();
    score_classes(class_probabilities(raw + head_.coords), objectness);
    if (candidates_.scores.size() == scores_before) return;
    candidates_.proposals.push_back({coder_.box(raw, place), objectness});
  }

 private:
  /// `raw` starts at the objectness.
  std::span<const float> class_probabilities(const float* raw) {
    std::copy_n(raw, entries_.size(), entries_.begin());
    const std::span<float> classes = std::span(entries_).subspan(1);
    if (head_.tree) {
      for (const auto& group : head_.tree->groups) {
        softmax(classes.subspan(group.first, group.size));
      }
      head_.tree->make_absolute(classes);
    } else if (head_.class_scores == Head::Classes::softmax) {
      softmax(head_.background ? entries_ : classes);
    } else if (head_.class_scores == Head::Classes::logistic) {
      for (float& entry : classes) entry = entry > hopeless_ ? logistic(entry) : 0;
    }
    return classes;
  }

  void score_classes(std::span<const float> probabilities, float objectness) {
    if (head_.class_scores == Head::Classes::tree_descent) {
      add_score(descend(*head_.tree, probabilities, thresholds_.hierarchy), objectness);
    } else if (head_.class_scores == Head::Classes::tree_deepest) {
      int id = head_.classes - 1;
      while (id >= 0 && !(probabilities[id] > 0.5F)) --id;
      if (id >= 0) add_score(id, probabilities[id]);
    } else {
      for (int id = 0; id < head_.classes; ++id) add_score(id, objectness * probabilities[id]);
    }
  }

  void add_score(int class_id, float score) {
    if (!(score > thresholds_.score)) return;
    candidates_.scores.push_back({static_cast<int>(candidates_.proposals.size()), class_id, score});
  }

  const Head& head_;
  BoxCoder coder_;
  Thresholds thresholds_;
  Candidates& candidates_;
  float hopeless_;  ///< A raw entry at or below this cannot pass the threshold.
  std::vector<float> entries_;
};

}  // namespace

void decode(const Head& head, const ConstView& raw, int sample, Thresholds thresholds,
            Candidates& candidates) {
  Decoder decoder(head, raw.shape, thresholds, candidates);
  for (int row = 0; row < raw.shape.h; ++row) {
    for (int column = 0; column < raw.shape.w; ++column) {
      const float* entries = raw.pixel(sample, row, column);
      for (int anchor = 0; anchor < std::ssize(head.anchors); ++anchor) {
        decoder.decode_box(entries, {row, column, anchor});
        entries += head.entries();
      }
    }
  }
}

}  // namespace gloam::vision
