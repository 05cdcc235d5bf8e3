#pragma once

#include "train/losses/loss.h"

namespace gloam::train {

/// The square of a float cannot overflow a double, so this is finite just if every value is.
double sum_of_squares(std::span<const float> values);

/// The sums behind a head's statistics. Each task keeps its own, and they are added in order.
struct Tally {
  int positives = 0;
  double iou = 0;
  double giou = 0;
  int above_50 = 0;
  int above_75 = 0;
  double objectness = 0;
  int classified = 0;
  double class_probability = 0;
  int boxes = 0;
  double any_objectness = 0;
  /// Σδ² of the coordinates, and of everything else.
  double box_squares = 0;
  double other_squares = 0;

  void add_positive(float its_iou, float its_objectness);
  void add_class(float probability);
  void add_box(float its_objectness) {
    ++boxes;
    any_objectness += its_objectness;
  }
  Tally& operator+=(const Tally& other);

  /// With Σδ² as the cost.
  LossReport report() const;
};

}  // namespace gloam::train
