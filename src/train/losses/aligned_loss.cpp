// The loss of [anchor_free], and of a [yolo] with task_aligned=1. It has a cross-entropy for the
// scores, the complete IoU for the boxes, and for distances in bins the distribution focal loss (Li
// et al., 2020). Each is per unit of the positives' targets, and then for each sample.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "train/losses/task_aligned.h"

namespace gloam::train {
namespace {

/// Adds `weight` times the negative gradient to δ, and gives the weighted loss.
double add_cross_entropy(float logit, float target, double weight, float& delta) {
  const float small = std::exp(-std::abs(logit));
  const float probability = (logit > 0 ? 1 : small) / (1 + small);
  delta += static_cast<float>(weight * (target - probability));
  return weight * (std::max(logit, 0.0F) - target * logit + std::log1p(small));
}

class AlignedLoss final : public Loss {
 public:
  AlignedLoss(const LossLayer& layer, AlignedHead aligned)
      : Loss({layer.index, Needs::objects, aligned.logits(), aligned.logits()}),
        aligned_(std::move(aligned)),
        box_gain_(layer.weight("box_gain", 7.5F)),
        bins_gain_(layer.weight("bins_gain", 1.5F)),
        class_gain_(layer.weight("class_gain", 0.5F)),
        objectness_gain_(layer.weight("objectness_gain", 0.5F)) {}

  const AlignedHead* aligned_head() const override { return &aligned_; }
  bool is_gradient() const override { return true; }

  LossReport evaluate(const ConstView& input, const Truth& truth, const Progress& /*progress*/,
                      const View& delta, ThreadPool& pool) const override {
    const auto& positives = positives_in(truth);
    const double unit = input.shape.n / truth.matching->total;
    std::vector<Part> parts(input.shape.n);
    pool.parallel_for(input.shape.n, [&](int sample, int) {
      Part& part = parts[sample];
      train_negatives(input, sample, unit, delta, part);
      for (const Positive& positive : positives[sample]) {
        const auto [row, column, anchor] = positive.place;
        const int offset = aligned_.offset(positive.place);
        const Box box{input.pixel(sample, row, column) + offset,
                      delta.pixel(sample, row, column) + offset, input.shape};
        train_scores(box, positive, unit, part);
        train_sides(box, positive, unit * positive.target, part);
      }
    });

    Part all;
    for (const Part& part : parts) {
      all.tally += part.tally;
      all.scores += part.scores;
      all.sides += part.sides;
    }
    LossReport report = all.tally.report();
    report.cost = all.scores + all.sides;
    if (report.head) {
      report.head->total_loss = report.cost;
      report.head->class_loss = all.scores;
    }
    return report;
  }

  std::vector<Assignment> assignments(const ConstView& input, const Truth& truth,
                                      const Progress& /*progress*/) const override {
    std::vector<Assignment> all;
    for (int sample = 0; sample < input.shape.n; ++sample) {
      const std::vector<Positive>& positives = positives_in(truth)[sample];
      engine::for_each_place(input.shape, head(), [&](const engine::Place& place) {
        const float* const entries =
            input.pixel(sample, place.row, place.column) + aligned_.offset(place);
        Assignment& box = all.emplace_back(Assignment{.sample = sample, .place = place});
        box.objectness = objectness_of(entries);
        const engine::RelativeBox predicted = aligned_.box(entries, input.shape, place);
        for (const Object& object : truth.objects[sample]) {
          box.best_iou = std::max(box.best_iou, engine::iou(predicted, object.box));
        }
        if (std::ranges::count(positives, place, &Positive::place) > 0) {
          box.role = Assignment::Role::positive;
        }
      });
    }
    return all;
  }

 private:
  /// What one sample adds to the report.
  struct Part {
    Tally tally;
    double scores = 0;
    double sides = 0;
  };

  struct Box {
    const float* entries;
    float* delta;
    const Shape& grid;
  };

  const Head& head() const { return aligned_.head(); }

  const std::vector<std::vector<Positive>>& positives_in(const Truth& truth) const {
    if (!truth.matching) throw std::logic_error("the objects have not been matched");
    return truth.matching->positives.at(site().layer);
  }

  /// The entries that say whether a box has an object: its objectness, or else all its classes.
  int presence_entries() const { return head().has_objectness ? 1 : head().classes; }
  float presence_gain() const { return head().has_objectness ? objectness_gain_ : class_gain_; }

  float objectness_of(const float* entries) const {
    return engine::logistic(
        std::ranges::max(std::span(entries + head().coords, presence_entries())));
  }

  /// Treats every box as empty. A cross-entropy is linear in its target, so the positives can
  /// correct that afterwards.
  void train_negatives(const ConstView& input, int sample, double unit, const View& delta,
                       Part& part) const {
    engine::for_each_place(input.shape, head(), [&](const engine::Place& place) {
      const int offset = aligned_.offset(place);
      const float* const entries = input.pixel(sample, place.row, place.column) + offset;
      float* const deltas = delta.pixel(sample, place.row, place.column) + offset;
      std::fill_n(deltas, head().entries(), 0.0F);
      for (int entry = head().coords; entry < head().coords + presence_entries(); ++entry) {
        part.scores += add_cross_entropy(entries[entry], 0, unit * presence_gain(), deltas[entry]);
      }
      part.tally.add_box(objectness_of(entries));
    });
  }

  void train_scores(const Box& box, const Positive& positive, double unit, Part& part) const {
    const int own = aligned_.first_class() + aligned_.rules().class_of(*positive.object);
    const int presence = head().has_objectness ? head().coords : own;
    const double weight = unit * presence_gain() * positive.target;
    box.delta[presence] += static_cast<float>(weight);
    part.scores -= weight * box.entries[presence];
    part.tally.add_class(engine::logistic(box.entries[own]));
    if (!head().has_objectness) return;
    for (int entry = aligned_.first_class(); entry < head().entries(); ++entry) {
      part.scores += add_cross_entropy(box.entries[entry], entry == own ? 1 : 0,
                                       unit * class_gain_ * positive.target, box.delta[entry]);
    }
  }

  void train_sides(const Box& box, const Positive& positive, double weight, Part& part) const {
    const engine::RelativeBox& truth = positive.object->box;
    const engine::RelativeBox predicted = aligned_.box(box.entries, box.grid, positive.place);
    const CompleteIou overlap(predicted, truth, aspect_of(box.grid));
    part.sides += weight * box_gain_ * (1 - overlap.value);
    for (int axis = 0; axis < 2; ++axis) {
      const int cells = axis == 0 ? box.grid.w : box.grid.h;
      // δ by the centre and by the size, both in cells.
      const double centre = weight * box_gain_ * overlap.gradient[axis] / cells;
      const double size = weight * box_gain_ * overlap.gradient[2 + axis] / cells;
      if (!head().gives_distances) {
        pull_offsets(box, axis, centre,
                     size * cells * (axis == 0 ? predicted.width : predicted.height));
        continue;
      }
      const double own = (axis == 0 ? positive.place.column : positive.place.row) + 0.5;
      const double shift = double{axis == 0 ? truth.x : truth.y} * cells - own;
      const double half = double{axis == 0 ? truth.width : truth.height} * cells / 2;
      part.sides += pull_distance(box, axis, size - centre / 2, half - shift, weight);
      part.sides += pull_distance(box, 2 + axis, size + centre / 2, half + shift, weight);
    }
    part.tally.add_positive(engine::iou(predicted, truth), objectness_of(box.entries));
    part.tally.box_squares += sum_of_squares(std::span(box.delta, head().coords));
  }

  /// Takes δ from the centre, and from the logarithm of the size, to their entries.
  void pull_offsets(const Box& box, int axis, double centre, double log_size) const {
    if (head().kind == Head::Kind::yolo) {
      const float squashed = engine::logistic(box.entries[axis]);
      centre *= head().scale_xy * squashed * (1 - squashed);
    }
    if (head().new_coords) log_size *= 2 * (1 - engine::logistic(box.entries[2 + axis]));
    box.delta[axis] = static_cast<float>(centre);
    box.delta[2 + axis] = static_cast<float>(log_size);
  }

  /// Takes δ from one side's distance to its entries. Bins also learn to put their shares on the
  /// two around the `wanted` distance, and the result is that loss.
  double pull_distance(const Box& box, int side, double pull, double wanted, double weight) const {
    const int bins = head().coords / 4;
    if (bins == 1) {
      box.delta[side] = static_cast<float>(pull);
      return 0;
    }
    const std::span logits(box.entries + side * bins, bins);
    const engine::Softmax shares(logits);
    const float mean = engine::BoxCoder(head(), box.grid).distance(box.entries, side);
    const double target = std::clamp(wanted, 0.0, bins - 1.01);
    const double gain = weight * bins_gain_ / 4;
    double loss = 0;
    for (int bin = 0; bin < bins; ++bin) {
      const double share = shares(logits[bin]);
      const double due = std::max(1 - std::abs(bin - target), 0.0);
      box.delta[side * bins + bin] =
          static_cast<float>(pull * share * (bin - mean) + gain * (due - share));
      if (due > 0) loss -= gain * due * shares.log(logits[bin]);
    }
    return loss;
  }

  AlignedHead aligned_;
  float box_gain_;
  float bins_gain_;
  float class_gain_;
  float objectness_gain_;
};

}  // namespace

LossPointer make_aligned_loss(const LossLayer& layer) {
  return std::make_unique<AlignedLoss>(layer, AlignedHead(layer));
}

}  // namespace gloam::train
