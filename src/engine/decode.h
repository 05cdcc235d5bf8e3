#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "core/backends/device.h"
#include "core/base/tensor.h"
#include "engine/boxes.h"
#include "model/network.h"

namespace gloam::engine {

inline float logistic(float x) {
  return 1 / (1 + std::exp(-x));
}

/// Gives the probability of any one of a run of logits, without storing the others.
class Softmax {
 public:
  explicit Softmax(std::span<const float> logits, float temperature = 1)
      : largest_(std::ranges::max(logits)), temperature_(temperature) {
    for (const float logit : logits) sum_ += std::exp(shifted(logit));
  }

  float operator()(float logit) const { return std::exp(shifted(logit)) / sum_; }
  /// Finite even where the probability rounds to 0.
  float log(float logit) const { return shifted(logit) - std::log(sum_); }

 private:
  float shifted(float logit) const { return (logit - largest_) / temperature_; }

  float largest_;
  float temperature_;
  float sum_ = 0;
};

/// A box as a head states it: x and y within a cell, and w and h in terms of an anchor.
using Coordinates = std::array<float, 4>;

/// Converts between a head's entries and boxes, for decoding and training alike. `raw` is the first
/// of one anchor's entries.
class BoxCoder {
 public:
  /// The head must outlive the coder.
  BoxCoder(const Head& head, const Shape& grid) : head_(head), grid_(grid) {}

  /// With `new_coords` the layer before has done it, or should have; the cap keeps boxes finite.
  float squashed(float entry) const {
    return head_.new_coords ? std::clamp(entry, -1e6F, 1e6F) : logistic(entry);
  }

  /// How many times its anchor's size an entry for w or h means.
  float growth(float entry) const;

  Coordinates coordinates(const float* raw) const;
  RelativeBox box(const Coordinates& values, const Place& place) const;

  /// For a head that `gives_distances`: to the left, top, right or bottom, in cells.
  float distance(const float* raw, int side) const;
  /// The box, for an [anchor_free] too.
  RelativeBox decode(const float* raw, const Place& place) const;

  /// The coordinates that give this box, which must have an area.
  Coordinates encode(const RelativeBox& box, const Place& place) const;

  /// The cell that should predict the box: the nearest, if the box lies outside. Its anchor is 0.
  Place place_of(const RelativeBox& box) const;

 private:
  const Head& head_;
  Shape grid_;
};

/// Calls `visit(place)` for each of a head's boxes, by row, column and anchor.
template <class Visit>
void for_each_place(const Shape& grid, const Head& head, Visit visit) {
  for (int row = 0; row < grid.h; ++row) {
    for (int column = 0; column < grid.w; ++column) {
      for (int anchor = 0; anchor < std::ssize(head.anchors); ++anchor) {
        visit(Place{row, column, anchor});
      }
    }
  }
}

/// Which of an axis's `cells` holds a position, or is nearest to it. The position must not be NaN.
int cell_at(float position, int cells);

/// Where things lie in the input of a [detection]: every cell's classes, then every box's
/// confidence, then every box's coordinates. `raw` is the start of one sample's vector.
class CellVector {
 public:
  /// The head must outlive this.
  explicit CellVector(const Head& head)
      : head_(head), cells_(head.side * head.side), boxes_(static_cast<int>(head.anchors.size())) {}

  int size() const { return static_cast<int>(head_.input_channels()); }
  /// The box's number among all of a sample's.
  int index_of(const Place& place) const { return cell(place) * boxes_ + place.anchor; }

  int classes_at(const Place& place) const { return cell(place) * head_.classes; }
  int confidence_at(const Place& place) const { return cells_ * head_.classes + index_of(place); }
  int coordinates_at(const Place& place) const {
    return cells_ * (head_.classes + boxes_) + 4 * index_of(place);
  }

  /// Copies the cell's classes, through the softmax if the head has one.
  void read_classes(const float* raw, const Place& place, std::span<float> classes) const;
  RelativeBox box(const float* raw, const Place& place) const;
  Coordinates encode(const RelativeBox& box, const Place& place) const;

 private:
  int cell(const Place& place) const { return place.row * head_.side + place.column; }

  const Head& head_;
  int cells_;
  int boxes_;
};

struct DecodeOptions {
  /// A score must be above this.
  float score = 0;
  /// For a tree, the probability below which the descent stops.
  float hierarchy = 0.5F;
  /// If not empty, class j is scored by the probability of the head's class_map[j] instead. That
  /// evaluates on a data set whose labels are numbered otherwise.
  std::span<const int> class_map;
  /// Whether each box has just one score, for class 0, which is its objectness.
  bool is_classless = false;
  /// Whether a box whose objectness passes is proposed even if none of its scores does.
  bool keeps_unscored = false;
};

/// Appends the boxes that one sample of a head's raw input holds, relative to the network's input.
/// The input is channels last.
/// Where objectness bounds the scores, nothing else of a box is worked out unless that passes.
void decode(const Head& head, const ConstView& raw, int sample, const DecodeOptions& options,
            Candidates& candidates);

/// What `decode` reads at this threshold, unless it may read everything.
std::optional<backends::OutputFilter> output_filter_for(const Head& head, float threshold);

/// True of [yolo] and [region].
bool can_mirror(const Head& head);

/// Likewise for a head that `can_mirror`, with each box's activated entries averaged with those
/// that the same sample of `mirrored` holds for the network's input flipped left to right.
void decode_with_mirror(const Head& head, const ConstView& raw, const ConstView& mirrored,
                        int sample, const DecodeOptions& options, Candidates& candidates);

}  // namespace gloam::engine
