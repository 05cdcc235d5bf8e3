#include "train/losses/tally.h"

#include <algorithm>
#include <cmath>

namespace gloam::train {

double sum_of_squares(std::span<const float> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

void Tally::add_positive(float its_iou, float its_objectness) {
  ++positives;
  iou += its_iou;
  above_50 += its_iou > 0.5F ? 1 : 0;
  above_75 += its_iou > 0.75F ? 1 : 0;
  objectness += its_objectness;
}

void Tally::add_class(float probability) {
  ++classified;
  class_probability += probability;
}

Tally& Tally::operator+=(const Tally& other) {
  positives += other.positives;
  iou += other.iou;
  giou += other.giou;
  above_50 += other.above_50;
  above_75 += other.above_75;
  objectness += other.objectness;
  classified += other.classified;
  class_probability += other.class_probability;
  boxes += other.boxes;
  any_objectness += other.any_objectness;
  box_squares += other.box_squares;
  other_squares += other.other_squares;
  return *this;
}

LossReport Tally::report() const {
  const auto mean = [](double sum, int count) { return sum / std::max(count, 1); };
  const double squares = box_squares + other_squares;
  return {.cost = squares,
          .is_finite = std::isfinite(squares),
          .head = HeadStatistics{.positives = positives,
                                 .iou = mean(iou, positives),
                                 .class_probability = mean(class_probability, classified),
                                 .objectness = mean(objectness, positives),
                                 .recall_50 = mean(above_50, positives),
                                 .recall_75 = mean(above_75, positives),
                                 .any_objectness = mean(any_objectness, boxes),
                                 .total_loss = squares,
                                 .class_loss = other_squares}};
}

}  // namespace gloam::train
