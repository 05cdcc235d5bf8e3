#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "engine/decode.h"
#include "train/losses/loss_layer.h"

/// Task-aligned assignment, from TOOD (Feng et al., 2021): an object is learnt by the boxes that
/// already score it and overlap it best, in whichever head they are.
namespace gloam::train {

/// A head whose boxes are assigned so. All its entries are logits, even with `new_coords`.
class AlignedHead {
 public:
  explicit AlignedHead(const LossLayer& layer);

  const Head& head() const { return head_; }
  const ObjectRules& rules() const { return rules_; }
  /// How many boxes may learn one object.
  int positives() const { return positives_; }
  /// The tensor that has the entries.
  graph::Value logits() const { return logits_; }

  /// `entries` are those of the box at that place.
  engine::RelativeBox box(const float* entries, const Shape& grid, const engine::Place& at) const;
  /// What detection would give the class.
  float score(const float* entries, int class_id) const;

  int first_class() const { return head_.entries() - head_.classes; }
  /// Where a box's entries start in its cell.
  int offset(const engine::Place& at) const { return at.anchor * head_.entries(); }

 private:
  Head head_;
  ObjectRules rules_;
  int positives_;
  graph::Value logits_;
};

/// A box that learns an object.
struct Positive {
  engine::Place place;
  const Object* object = nullptr;
  /// The score that it should have, from 0 to 1. It also weighs the loss of its sides.
  float target = 0;
};

/// The positives of one mini-batch.
struct Matching {
  /// By the head's layer, and then by sample. It refers to the truth's objects.
  std::map<int, std::vector<std::vector<Positive>>> positives;
  /// The sum of all targets, or 1 if that is more.
  double total = 1;
};

/// `inputs` has each loss's. Those that are not task-aligned play no part. Throws Error for a truth
/// that is invalid.
Matching match_objects(const Losses& losses, std::span<const ConstView> inputs, const Truth& truth,
                       ThreadPool& pool);

/// The complete IoU (Zheng et al., 2020) of a box with the truth, which is less than the IoU by
/// penalties for the distance of the centres and for a different shape.
struct CompleteIou {
  /// Distances are measured on an input that is `aspect` times as wide as it is high.
  CompleteIou(const engine::RelativeBox& box, const engine::RelativeBox& truth, float aspect);

  double value = 0;
  /// By the box's x, y, width and height. As in the paper, the weight of the second penalty counts
  /// as a constant.
  std::array<double, 4> gradient{};
};

/// The width of the input over its height, as a head's grid shows it.
inline float aspect_of(const Shape& grid) {
  return static_cast<float>(grid.w) / static_cast<float>(grid.h);
}

}  // namespace gloam::train
