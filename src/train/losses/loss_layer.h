#pragma once

#include <limits>

#include "train/losses/loss.h"

/// What the losses are made from, and the parts that they share.
namespace gloam::train {

/// A layer of a lowered network.
struct LossLayer {
  const darknet::Cfg& cfg;
  const darknet::DialectChoice& fork;
  const Network& network;
  int index;

  const darknet::Section& section() const { return cfg.layers[index]; }
  /// The tensor that the layer reads, and the one that it gives.
  graph::Value input() const { return network.layers[index].input; }
  /// Of the layer's own op, without any mark that stops gradients.
  graph::Value output() const;
  /// The layer must be a detection head.
  const Head& head() const;
  LossLayer other(int layer) const { return {cfg, fork, network, layer}; }

  /// A number from the section that must not be negative.
  float weight(std::string_view key, float fallback = 1) const;
  /// The section's `max_delta`, whose default is no limit.
  float max_delta() const;
};

/// Which objects a layer can learn from, and which of its classes their labels mean.
class ObjectRules {
 public:
  struct Needs {
    int classes = std::numeric_limits<int>::max();
    bool boxes = true;
    bool allows_class_only = false;
    /// How many values each mask must have; if 0, masks are not read.
    int mask_size = 0;
  };

  ObjectRules(const darknet::Section& section, const Needs& needs, std::vector<int> class_map = {});

  /// Throws Error unless each of the samples has a list of objects that the layer can use.
  void check(const Truth& truth, int samples) const;

  int class_of(const Object& object) const {
    return class_map_.empty() ? object.class_id : class_map_[object.class_id];
  }

 private:
  /// What is wrong with the object; empty if nothing is.
  std::string problem_with(const Object& object) const;

  std::string type_;
  Location where_;
  Needs needs_;
  std::vector<int> class_map_;
};

/// The square of a float cannot overflow a double, so this is finite exactly if every value is.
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

using LossPointer = std::unique_ptr<const Loss>;

/// Each makes one type of layer's loss, or returns null if this layer has none.
LossPointer make_yolo_loss(const LossLayer& layer);  ///< Also for [Gaussian_yolo].
LossPointer make_aligned_loss(const LossLayer& layer);
LossPointer make_region_loss(const LossLayer& layer);
LossPointer make_detection_loss(const LossLayer& layer);
LossPointer make_contrastive_loss(const LossLayer& layer);
LossPointer make_iseg_loss(const LossLayer& layer);
LossPointer make_softmax_loss(const LossLayer& layer);
LossPointer make_logistic_loss(const LossLayer& layer);
LossPointer make_cost_loss(const LossLayer& layer);

}  // namespace gloam::train
