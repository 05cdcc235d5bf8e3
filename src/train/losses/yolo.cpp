// The loss of [yolo] and [Gaussian_yolo]. No δ here is multiplied by the logistic's derivative:
// for objectness and classes that makes it the gradient of a cross-entropy.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "train/losses/head_loss.h"

namespace gloam::train {
namespace {

using engine::Coordinates;
using engine::RelativeBox;

std::optional<IouKind> read_iou_kind(const darknet::Section& section, std::string_view key) {
  constexpr std::pair<std::string_view, IouKind> kinds[] = {{"iou", IouKind::iou},
                                                            {"giou", IouKind::giou},
                                                            {"diou", IouKind::diou},
                                                            {"ciou", IouKind::ciou}};
  const darknet::Option* const option = section.find(key);
  for (const auto& [name, kind] : kinds) {
    if (option && option->value == name) return kind;
  }
  return std::nullopt;
}

std::vector<float> read_class_weights(const darknet::Section& section, int classes, float limit) {
  std::vector<float> counts = section.numbers("counters_per_class");
  if (counts.empty()) return {};
  if (std::ssize(counts) != classes) {
    section.reject("counters_per_class", "has {} numbers, but classes={}; give one for each class",
                   counts.size(), classes);
  }
  const auto [least, most] = std::ranges::minmax(counts);
  if (least < 0 || most < 1) {
    section.reject("counters_per_class", "must say how many objects of each class there are");
  }
  for (float& count : counts) count = std::min(limit, most / std::max(count, 1.0F));
  return counts;
}

/// How a [yolo] or [Gaussian_yolo] trains. Members are named after their keys.
struct YoloOptions {
  explicit YoloOptions(const LossLayer& layer)
      : is_pjreddie(layer.fork.is_explicitly(Dialect::pjreddie)),
        ignore_thresh(layer.weight("ignore_thresh", 0.5F)),
        truth_thresh(layer.weight("truth_thresh")),
        iou_thresh(layer.section().number("iou_thresh", 1)),
        iou_thresh_kind(read_iou_kind(layer.section(), "iou_thresh_kind").value_or(IouKind::iou)),
        iou_loss(read_iou_kind(layer.section(), "iou_loss")),
        iou_normalizer(layer.weight("iou_normalizer", is_pjreddie ? 1 : 0.75F)),
        obj_normalizer(layer.weight("obj_normalizer")),
        cls_normalizer(layer.weight("cls_normalizer")),
        uc_normalizer(layer.weight("uc_normalizer")),
        delta_normalizer(layer.weight("delta_normalizer")),
        max_delta(layer.max_delta()),
        label_smooth_eps(layer.weight("label_smooth_eps", 0)),
        objectness_smooth(layer.section().flag("objectness_smooth")),
        focal_loss(layer.head().kind == Head::Kind::yolo && layer.section().flag("focal_loss")),
        show_details(layer.section().number("show_details", 1) != 0),
        class_weights(read_class_weights(layer.section(), layer.head().classes, max_delta)) {
    if (label_smooth_eps > 1) layer.section().reject("label_smooth_eps", "must be from 0 to 1");
  }

  /// How much more than usual an object of this class counts.
  float class_weight(int class_id) const {
    return class_weights.empty() ? 1 : class_weights[class_id];
  }

  bool is_pjreddie;
  float ignore_thresh;
  float truth_thresh;
  float iou_thresh;
  IouKind iou_thresh_kind;
  std::optional<IouKind> iou_loss;  ///< Empty for mse.
  float iou_normalizer;
  float obj_normalizer;
  float cls_normalizer;
  float uc_normalizer;
  float delta_normalizer;
  float max_delta;
  float label_smooth_eps;
  bool objectness_smooth;
  bool focal_loss;
  bool show_details;
  std::vector<float> class_weights;  ///< From `counters_per_class`.
};

class YoloLoss final : public HeadLoss {
 public:
  explicit YoloLoss(const LossLayer& layer)
      : HeadLoss(layer), options_(layer), is_gaussian_(head().kind == Head::Kind::gaussian_yolo) {}

  bool is_gradient() const override {
    return !is_gaussian_ && !options_.iou_loss && (!options_.focal_loss || head().classes == 1);
  }

 private:
  /// About 64 KiB each of input and δ.
  int rows_per_block(const Shape& grid) const override {
    return std::clamp(16384 / (grid.w * grid.c), 1, grid.h);
  }

  float least_iou() const override {
    return std::min(options_.ignore_thresh, options_.truth_thresh);
  }

  void train(RowBlock& block, const Progress& /*progress*/) const override {
    for (Slot& slot : block.slots()) train_by_overlap(block, slot);
    block.end_pass();
    for (const Object& object : block.objects()) assign(block, object);
    block.end_pass();
    if (is_gaussian_ || options_.iou_thresh < 1) {
      for (const Slot& slot : block.slots()) share_box_among_classes(slot);
    }
    block.tally_squares();
    if (options_.delta_normalizer != 1) normalize_deltas(block);
    block.end_pass();
  }

  void normalize_deltas(RowBlock& block) const {
    for (const Slot& slot : block.slots()) {
      const int used = slot.has_class_delta ? head().entries() : head().coords + 1;
      for (float& delta : std::span(slot.delta, used)) delta *= options_.delta_normalizer;
    }
  }

  LossReport report(const Tally& tally) const override {
    LossReport report = tally.report();
    const double class_loss = options_.obj_normalizer * tally.other_squares;
    if (report.head) report.head->class_loss = class_loss;
    if (options_.iou_loss && options_.show_details && !is_gaussian_) {
      const double overlap = options_.iou_loss == IouKind::giou ? tally.giou : tally.iou;
      report.cost = class_loss + options_.iou_normalizer * (tally.positives - overlap) /
                                     std::max(tally.positives, 1);
    }
    return report;
  }

  /// The first pass: what a box should be, going by how well it overlaps any object.
  void train_by_overlap(RowBlock& block, Slot& slot) const {
    slot.objectness = block.coder().squashed(slot.raw[head().coords]);
    block.tally().add_box(slot.objectness);
    const auto [iou, object] = block.best_match(slot);
    slot.best_iou = iou;

    const bool is_smooth = options_.objectness_smooth;
    float target = 0;
    std::string_view option = "obj_normalizer";
    if (iou > options_.ignore_thresh && (options_.is_pjreddie || has_likely_class(block, slot))) {
      slot.role = Assignment::Role::ignored;
      target = is_smooth ? (is_gaussian_ ? iou * iou : iou) : slot.objectness;
      option = is_smooth ? "objectness_smooth" : "ignore_thresh";
      if (is_smooth && is_gaussian_) train_classes(block, slot, class_of(*object));
    }
    if (iou > options_.truth_thresh) {
      slot.role = Assignment::Role::positive;
      target = is_smooth ? iou * iou : 1;
      option = "truth_thresh";
      const int id = class_of(*object);
      train_classes(block, slot, id);
      if (is_smooth) {
        class_deltas(slot)[id] =
            options_.class_weight(id) * (iou * iou - probability(block, slot, id));
      }
      train_box(block, slot, *object);
    }
    slot.delta[head().coords] = slot.first_delta =
        options_.obj_normalizer * (target - slot.objectness);
    if (block.witness()) block.witness()->note_objectness(slot, option, target);
  }

  /// AlexeyAB's fork ignores a box only if it also predicts some class.
  bool has_likely_class(const RowBlock& block, const Slot& slot) const {
    const std::span entries(slot.raw + head().coords + 1, head().classes);
    return block.coder().squashed(std::ranges::max(entries)) > 0.25F;
  }

  /// The second pass: an object takes the best anchor in its cell, and any that is good enough.
  void assign(RowBlock& block, const Object& object) const {
    const std::span<Slot> slots = block.slots_for(object.box);
    if (slots.empty()) return;
    const std::optional<int> best = best_anchor(head(), object.box);
    for (Slot& slot : slots) {
      if (slot.place.anchor == best || fits_well_enough(slot.place.anchor, object.box)) {
        train_positive(block, slot, object);
        if (block.witness()) block.witness()->choice_for(object).boxes.push_back(slot.place);
      }
    }
    if (!block.witness()) return;
    for (const Head::Anchor& anchor : head().all_anchors) {
      block.witness()->choice_for(object).ious.push_back(engine::shape_iou(anchor, object.box));
    }
  }

  bool fits_well_enough(int anchor, const RelativeBox& box) const {
    const auto [width, height] = head().anchors[anchor];
    return options_.iou_thresh < 1 &&
           overlap_measure(options_.iou_thresh_kind, {0, 0, width, height},
                           {0, 0, box.width, box.height}) > options_.iou_thresh;
  }

  void train_positive(RowBlock& block, Slot& slot, const Object& object) const {
    const int id = class_of(object);
    slot.role = Assignment::Role::positive;
    train_box(block, slot, object);
    // With objectness_smooth, AlexeyAB's [yolo] keeps what the first pass wrote, unless that is 0.
    float& objectness = slot.delta[head().coords];
    if (!options_.objectness_smooth || is_gaussian_ || objectness == 0) {
      objectness = options_.class_weight(id) * options_.obj_normalizer * (1 - slot.objectness);
      if (block.witness()) block.witness()->note_objectness(slot, "obj_normalizer", 1);
    }
    train_classes(block, slot, id);

    const RelativeBox box = block.prediction(slot);
    block.tally().add_positive(engine::iou(box, object.box), slot.objectness);
    block.tally().giou += overlap_measure(IouKind::giou, box, object.box);
    block.tally().add_class(probability(block, slot, id));
  }

  void train_classes(const RowBlock& block, Slot& slot, int id) const {
    const std::span<float> deltas = class_deltas(slot);
    const float off = options_.label_smooth_eps / 2;
    const float on = 1 - off;
    slot.has_class_delta = true;

    // A box that has an object already gains a second label. The forks tell that differently.
    if (deltas[options_.is_pjreddie || is_gaussian_ ? 0 : id] != 0) {
      deltas[id] = options_.class_weight(id) * (on - probability(block, slot, id));
    } else if (options_.focal_loss) {
      const float factor = focal_factor(probability(block, slot, id));
      for (int c = 0; c < head().classes; ++c) {
        deltas[c] = factor * ((c == id ? 1 : 0) - probability(block, slot, c));
      }
    } else {
      for (int c = 0; c < head().classes; ++c) {
        deltas[c] = (c == id ? on : off) - probability(block, slot, c);
      }
      // As in AlexeyAB's fork, cls_normalizer does nothing without counters_per_class.
      if (!options_.class_weights.empty()) {
        deltas[id] *= options_.class_weight(id) * options_.cls_normalizer;
      }
    }
  }

  /// AlexeyAB's fork adds up the pulls of the objects that share a box; pjreddie's keeps the last.
  void train_box(const RowBlock& block, const Slot& slot, const Object& object) const {
    if (options_.is_pjreddie) std::fill_n(slot.delta, head().coords, 0.0F);
    const Coordinates values = block.coder().coordinates(slot.raw);
    const Coordinates targets = block.coder().encode(object.box, slot.place);
    const Coordinates by_iou =
        options_.iou_loss ? iou_pull(block, slot, *options_.iou_loss, object.box) : Coordinates{};
    const float weight = options_.iou_normalizer * options_.class_weight(class_of(object));
    const float smallness = 2 - object.box.width * object.box.height;
    if (block.witness()) {
      block.witness()->note_box(slot, options_.iou_loss ? "iou_loss" : "iou_normalizer", targets);
    }

    for (int i = 0; i < 4; ++i) {
      const int entry = i * head().coordinate_stride();
      float pull = smallness * (targets[i] - values[i]);
      if (is_gaussian_) {
        const auto [mean, uncertainty] =
            gaussian_pull(targets[i] - values[i], engine::logistic(slot.raw[entry + 1]));
        pull = smallness * mean;
        slot.delta[entry + 1] += limited(options_.uc_normalizer * smallness * uncertainty);
      }
      if (options_.iou_loss) pull = by_iou[i];
      slot.delta[entry] +=
          options_.iou_loss || is_gaussian_ ? limited(weight * pull) : weight * pull;
    }
  }

  /// Of the chain rule from box to entries, AlexeyAB's fork has only the exponentials.
  Coordinates iou_pull(const RowBlock& block, const Slot& slot, IouKind kind,
                       const RelativeBox& truth) const {
    constexpr float runaway_side = 2;  // images
    constexpr float runaway_pull = 10;
    RelativeBox box = block.prediction(slot);
    if (box.width == 0) box.width = 1;
    if (box.height == 0) box.height = 1;
    Coordinates pull = iou_delta(kind, box, truth);
    for (int axis = 0; axis < 2; ++axis) {
      pull[axis] += head().point_shift * pull[2 + axis];
      if (head().new_coords) continue;
      pull[2 + axis] *= block.coder().growth(slot.raw[(2 + axis) * head().coordinate_stride()]);
      // ciou's pull on one side grows with the product of both, and so without bound.
      if (kind == IouKind::ciou && std::max(box.width, box.height) > runaway_side) {
        pull[2 + axis] = std::clamp(pull[2 + axis], -runaway_pull, runaway_pull);
      }
    }
    return pull;
  }

  /// The gradient of ½ ln(density + 1e-9) by a mean and by its uncertainty.
  static std::pair<float, float> gaussian_pull(float error, float uncertainty) {
    const float deviations = error / uncertainty;
    const float spread = uncertainty + 0.3F;
    const float density = std::exp(-deviations * deviations / 2) /
                          (std::sqrt(2 * std::numbers::pi_v<float>) * spread);
    const float share = density / (density + 1e-9F) / 2;
    return {share * deviations / uncertainty,
            share * (deviations * deviations / uncertainty - 1 / spread)};
  }

  float limited(float delta) const {
    return std::isfinite(delta) ? std::clamp(delta, -options_.max_delta, options_.max_delta) : 0;
  }

  /// The third pass: a box that several classes pull at moves by their mean.
  void share_box_among_classes(const Slot& slot) const {
    if (!slot.has_class_delta || (!is_gaussian_ && slot.delta[head().coords] == 0)) return;
    const auto classes = std::ranges::count_if(class_deltas(slot), [](float d) { return d > 0; });
    if (classes == 0) return;
    for (float& delta : std::span(slot.delta, head().coords)) delta /= classes;
  }

  float probability(const RowBlock& block, const Slot& slot, int id) const {
    return block.coder().squashed(slot.raw[head().coords + 1 + id]);
  }

  std::span<float> class_deltas(const Slot& slot) const {
    return std::span(slot.delta + head().coords + 1, head().classes);
  }

  YoloOptions options_;
  bool is_gaussian_;
};

}  // namespace

LossPointer make_yolo_loss(const LossLayer& layer) {
  if (layer.head().kind == Head::Kind::yolo && layer.section().flag("task_aligned")) {
    return make_aligned_loss(layer);
  }
  return std::make_unique<YoloLoss>(layer);
}

}  // namespace gloam::train
