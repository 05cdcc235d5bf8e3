#include "vision/decode.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace gloam::vision {
namespace {

using darknet::Head;
using darknet::Tree;

float logistic(float x) {
  return 1 / (1 + std::exp(-x));
}

void softmax(std::span<float> values) {
  const float largest = std::ranges::max(values);
  float sum = 0;
  for (float& value : values) sum += value = std::exp(value - largest);
  for (float& value : values) value /= sum;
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
        grid_(grid),
        thresholds_(thresholds),
        candidates_(candidates),
        // A little low, so that rounding cannot reject what the exact test below would pass.
        hopeless_(head.new_coords ? thresholds.score
                                  : std::log(thresholds.score / (1 - thresholds.score)) - 0.01F),
        entries_(head.classes + 1) {}

  void decode_box(const float* raw, const Head::Anchor& anchor, int row, int column) {
    if (!head_.background && raw[head_.coords] <= hopeless_) return;
    if (!std::all_of(raw, raw + head_.entries(), [](float x) { return std::isfinite(x); })) {
      candidates_.has_overflowed = true;
      return;
    }
    const float objectness = head_.background ? 1 : squashed(raw[head_.coords]);
    if (!(objectness > thresholds_.score)) return;

    const std::size_t scores_before = candidates_.scores.size();
    score_classes(class_probabilities(raw + head_.coords), objectness);
    if (candidates_.scores.size() == scores_before) return;
    candidates_.proposals.push_back({{.x = centre(raw[0], column, grid_.w),
                                      .y = centre(raw[1], row, grid_.h),
                                      .width = growth(raw[2]) * anchor.width,
                                      .height = growth(raw[3]) * anchor.height},
                                     objectness});
  }

 private:
  /// With `new_coords` the layer before has done it, or should have; the cap keeps boxes finite.
  float squashed(float entry) const {
    return head_.new_coords ? std::clamp(entry, -1e6F, 1e6F) : logistic(entry);
  }

  float centre(float entry, int cell, int cells) const {
    const float within = head_.scale_xy * squashed(entry) - (head_.scale_xy - 1) / 2;
    return (static_cast<float>(cell) + within) / static_cast<float>(cells);
  }

  /// The cap keeps areas, and so IoUs, finite.
  float growth(float entry) const {
    return head_.new_coords ? 4 * squashed(entry) * squashed(entry)
                            : std::exp(std::min(entry, 30.0F));
  }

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
  Shape grid_;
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
      for (const Head::Anchor& anchor : head.anchors) {
        decoder.decode_box(entries, anchor, row, column);
        entries += head.entries();
      }
    }
  }
}

}  // namespace gloam::vision
