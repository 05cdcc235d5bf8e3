// The loss of [region]: squared errors for boxes, masks and objectness, and a cross-entropy for the
// classes.

#include <algorithm>
#include <cmath>

#include "train/losses/head_loss.h"

namespace gloam::train {
namespace {

using engine::Coordinates;
using engine::RelativeBox;

class RegionLoss final : public HeadLoss {
 public:
  explicit RegionLoss(const LossLayer& layer)
      : HeadLoss(layer),
        is_alexeyab_(layer.fork.dialect == Dialect::alexeyab),
        thresh_(layer.weight("thresh", 0.5F)),
        coord_scale_(layer.weight("coord_scale")),
        object_scale_(layer.weight("object_scale")),
        noobject_scale_(layer.weight("noobject_scale")),
        class_scale_(layer.weight("class_scale")),
        mask_scale_(layer.weight("mask_scale")),
        classfix_(layer.section().integer("classfix", 0, {-1, 2})),
        rescore_(layer.section().flag("rescore")),
        bias_match_(layer.section().flag("bias_match")),
        focal_loss_(layer.section().flag("focal_loss")) {
    if (focal_loss_ && head().tree) {
      layer.section().reject("focal_loss", "cannot be used with a tree; remove one of them");
    }
    if (focal_loss_ && head().class_scores == Head::Classes::raw) {
      layer.section().reject("focal_loss", "needs probabilities; add softmax=1");
    }
  }

  bool is_gradient() const override {
    // The background's softmax moves the classes too, yet a negative box's classes get no δ.
    if (head().class_scores == Head::Classes::softmax) return !head().background;
    return !focal_loss_ || head().classes == 1;
  }

 private:
  /// A class without a box may choose any cell.
  int rows_per_block(const Shape& grid) const override { return grid.h; }
  float least_iou() const override { return classfix_ == -1 ? 0 : thresh_; }

  void train(RowBlock& block, const Progress& progress) const override {
    for (Slot& slot : block.slots()) {
      slot.objectness = objectness(slot);
      block.tally().add_box(slot.objectness);
    }
    const auto unplaced = std::ranges::find_if(block.objects(), &Object::is_class_only);
    if (unplaced != block.objects().end()) {
      train_class_only(block, class_of(*unplaced));
      block.end_pass();
    } else {
      for (Slot& slot : block.slots()) {
        train_by_overlap(block, slot);
        if (progress.seen >= region_prior_samples) continue;
        pull_box(block, slot, {0.5F, 0.5F, 0, 0}, 0.01F, "prior");
      }
      block.end_pass();
      for (const Object& object : block.objects()) train_positive(block, object);
    }
    block.end_pass();

    // The forks deliver the same δ, but print its size at different stages.
    if (!is_alexeyab_) block.tally_squares();
    for (const Slot& slot : block.slots()) pass_through_logistics(slot);
    if (is_alexeyab_) block.tally_squares();
    block.end_pass();
  }

  /// The first pass: what a box should be, going by how well it overlaps any object.
  void train_by_overlap(RowBlock& block, Slot& slot) const {
    const auto [iou, object] = block.best_match(slot);
    slot.best_iou = iou;
    if (classfix_ == -1 || !(iou > thresh_)) {
      train_negative(block, slot, classfix_ == -1 ? iou : 0);
      return;
    }
    slot.role = Assignment::Role::ignored;
    if (block.witness()) block.witness()->note_objectness(slot, "thresh", slot.objectness);
    if (classfix_ > 0) {
      train_classes(block, slot, class_of(*object), classfix_ == 2 ? slot.objectness : 1);
    }
  }

  void train_negative(const RowBlock& block, Slot& slot, float target) const {
    if (head().background) target = 1;
    slot.delta[head().coords] = slot.first_delta = noobject_scale_ * (target - slot.objectness);
    if (!block.witness()) return;
    const std::string_view usual = classfix_ == -1 ? "classfix" : "noobject_scale";
    block.witness()->note_objectness(slot, head().background ? "background" : usual, target);
  }

  /// The second pass. A later object on the same anchor overwrites an earlier one.
  void train_positive(RowBlock& block, const Object& object) const {
    const RelativeBox& truth = object.box;
    const std::span<Slot> slots = block.slots_for(truth);
    const auto fit = [&](const Slot& candidate) {
      return bias_match_ ? engine::shape_iou(head().anchors[candidate.place.anchor], truth)
                         : engine::shape_iou(block.prediction(candidate), truth);
    };
    Slot& slot = *std::ranges::max_element(slots, {}, fit);
    slot.role = Assignment::Role::positive;

    const float smallness = is_alexeyab_ ? 1 : 2 - truth.width * truth.height;
    pull_box(block, slot, block.coder().encode(truth, slot.place), coord_scale_ * smallness,
             "coord_scale");
    for (int entry = 4; entry < head().coords; ++entry) {
      slot.delta[entry] =
          mask_scale_ * (object.mask[entry - 4] - engine::logistic(slot.raw[entry]));
    }

    const float iou = engine::iou(block.prediction(slot), truth);
    float target = rescore_ ? iou : 1;
    if (head().background) target = 0;
    slot.delta[head().coords] = object_scale_ * (target - slot.objectness);
    train_classes(block, slot, class_of(object), 1);
    block.tally().add_positive(iou, slot.objectness);

    if (Witness* const witness = block.witness()) {
      const std::string_view usual = rescore_ ? "rescore" : "object_scale";
      witness->note_objectness(slot, head().background ? "background" : usual, target);
      HeadWorking::Choice& choice = witness->choice_for(object);
      std::ranges::transform(slots, std::back_inserter(choice.ious), fit);
      choice.boxes.push_back(slot.place);
    }
  }

  /// The box with the highest score for the class learns it. All others are negative.
  void train_class_only(RowBlock& block, int id) const {
    Slot* chosen = block.slots().data();
    float highest = 0;
    for (Slot& slot : block.slots()) {
      train_negative(block, slot, 0);
      const float score = slot.objectness * path_probability(slot, id);
      if (!(score > highest)) continue;
      highest = score;
      chosen = &slot;
    }
    chosen->role = Assignment::Role::positive;
    chosen->delta[head().coords] = 0;
    train_classes(block, *chosen, id, 1);
  }

  static void pull_box(const RowBlock& block, const Slot& slot, const Coordinates& targets,
                       float weight, std::string_view option) {
    if (block.witness()) block.witness()->note_box(slot, option, targets);
    const Coordinates values = block.coder().coordinates(slot.raw);
    for (int i = 0; i < 4; ++i) slot.delta[i] = weight * (targets[i] - values[i]);
  }

  void train_classes(RowBlock& block, Slot& slot, int id, float weight) const {
    slot.has_class_delta = true;
    weight *= class_scale_;
    if (head().tree) {
      train_path(slot, id, weight);
      block.tally().add_class(path_probability(slot, id));
      return;
    }

    const std::span<const float> entries = class_entries(slot);
    const bool is_logistic = head().class_scores == Head::Classes::logistic;
    const std::optional<engine::Softmax> softmax = flat_softmax(slot);
    const auto probability = [&](int c) {
      if (softmax) return (*softmax)(entries[c]);
      return is_logistic ? engine::logistic(entries[c]) : entries[c];
    };
    block.tally().add_class(probability(id));
    if (focal_loss_) weight *= focal_factor(probability(id));

    // With independent classes, a box that has an object already gains a second label.
    float* const deltas = slot.delta + head().coords + 1;
    if (!is_logistic || deltas[0] == 0) {
      for (int c = 0; c < head().classes; ++c) deltas[c] = -weight * probability(c);
    }
    deltas[id] = weight * (1 - probability(id));
  }

  /// Only the groups on the way from the class to its root learn.
  void train_path(const Slot& slot, int id, float weight) const {
    const Tree& tree = *head().tree;
    const std::span<const float> entries = class_entries(slot);
    float* const deltas = slot.delta + head().coords + 1;
    for (int node = id; node != Tree::none; node = tree.parents[node]) {
      const auto [first, size] = tree.groups[tree.own_groups[node]];
      const engine::Softmax softmax(entries.subspan(first, size));
      for (int c = first; c < first + size; ++c) {
        deltas[c] = weight * ((c == node ? 1 : 0) - softmax(entries[c]));
      }
    }
  }

  float path_probability(const Slot& slot, int id) const {
    const Tree& tree = *head().tree;
    const std::span<const float> entries = class_entries(slot);
    float product = 1;
    for (int node = id; node != Tree::none; node = tree.parents[node]) {
      const auto [first, size] = tree.groups[tree.own_groups[node]];
      product *= engine::Softmax(entries.subspan(first, size))(entries[node]);
    }
    return product;
  }

  std::span<const float> class_entries(const Slot& slot) const {
    return std::span(slot.raw + head().coords + 1, head().classes);
  }

  std::optional<engine::Softmax> flat_softmax(const Slot& slot) const {
    if (head().class_scores != Head::Classes::softmax) return std::nullopt;
    return engine::Softmax(head().background
                               ? std::span(slot.raw + head().coords, head().classes + 1)
                               : class_entries(slot));
  }

  /// With `background`, how sure the box is that it holds nothing.
  float objectness(const Slot& slot) const {
    const float entry = slot.raw[head().coords];
    if (!head().background) return engine::logistic(entry);
    const std::optional<engine::Softmax> softmax = flat_softmax(slot);
    return softmax ? (*softmax)(entry) : entry;
  }

  /// For x, y, masks and objectness; sizes have no logistic, and classes have a cross-entropy.
  void pass_through_logistics(const Slot& slot) const {
    const int end = head().background ? head().coords : head().coords + 1;
    for (int entry = 0; entry < end; ++entry) {
      if (entry == 2 || entry == 3 || slot.delta[entry] == 0) continue;
      const float value = engine::logistic(slot.raw[entry]);
      slot.delta[entry] *= value * (1 - value);
    }
  }

  bool is_alexeyab_;
  float thresh_;
  float coord_scale_;
  float object_scale_;
  float noobject_scale_;
  float class_scale_;
  float mask_scale_;
  /// −1: a box that is not positive learns its best IoU. 1: an ignored box learns the class of the
  /// object that it overlaps. 2: likewise, weighted by its objectness.
  int classfix_;
  bool rescore_;
  bool bias_match_;
  bool focal_loss_;
};

}  // namespace

LossPointer make_region_loss(const LossLayer& layer) {
  return std::make_unique<RegionLoss>(layer);
}

}  // namespace gloam::train
