#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/graph/graph.h"

namespace gloam {

/// A hierarchy of classes. Those with one parent are adjacent, and share a softmax.
struct Tree {
  static constexpr int none = -1;

  struct Group {
    int first;
    int size;
  };

  std::vector<int> parents;  ///< Each comes before its children.
  std::vector<Group> groups;
  std::vector<int> own_groups;    ///< For each class, the group that it is in.
  std::vector<int> child_groups;  ///< For each class, its children's group.

  int size() const { return static_cast<int>(parents.size()); }
  std::vector<int> group_sizes() const {
    std::vector<int> sizes(groups.size());
    std::ranges::transform(groups, sizes.begin(), &Group::size);
    return sizes;
  }

  /// Turns probabilities within groups into absolute ones, the product along each class's path.
  void make_absolute(std::span<float> probabilities) const {
    for (int node = 0; node < size(); ++node) {
      if (parents[node] != none) probabilities[node] *= probabilities[parents[node]];
    }
  }
};

/// A layer that detects: how to read boxes from its input. Each anchor has `entries()` consecutive
/// channels: x, y, w, h, any mask, objectness, and then the classes.
struct Head {
  enum class Kind {
    yolo,
    region,
    gaussian_yolo,  ///< Each of x, y, w and h is followed by its uncertainty.
    detection,      ///< YOLOv1's vector, laid out as in engine::CellVector. Anchors are 1 × 1.
    anchor_free,    ///< One box for each cell, whose one anchor is the cell itself.
  };

  /// What turns the class entries into probabilities, and those into a box's classes.
  enum class Classes {
    raw,
    logistic,
    softmax,
    tree_descent,  ///< pjreddie: down from the root while the probability stays above a threshold.
    tree_deepest,  ///< AlexeyAB: the last class whose probability is above one half.
  };

  /// In fractions of the network's input.
  struct Anchor {
    float width;
    float height;
  };

  Kind kind = Kind::yolo;
  int layer = 0;
  graph::Value input = 0;
  std::vector<Anchor> anchors;
  /// For the yolo kinds: the anchors of all heads, and where this head's are among them.
  std::vector<Anchor> all_anchors;
  std::vector<int> mask;
  int coords = 4;
  int classes = 0;
  Classes class_scores = Classes::logistic;
  std::shared_ptr<const Tree> tree;

  /// Stretches the centre's range about the middle of its cell.
  float scale_xy = 1;
  /// The point that x and y give lies this many sizes from the centre: ±0.5 for a corner.
  float point_shift = 0;
  /// The layer before has applied the logistic to all entries, and a size is 4t² anchors.
  bool new_coords = false;
  /// Objectness is one more class in the softmax, and does not scale the scores.
  bool background = false;

  /// A box whose objectness is below this is not reported, whatever the threshold.
  float least_objectness = 0;

  /// For [anchor_free]. Distances are from the cell's centre to the left, top, right and bottom, in
  /// cells. Each is one entry, or the mean of a softmax over `coords` / 4 bins. Without distances,
  /// x and y are offsets in cells, and w and h are logarithms.
  bool gives_distances = false;
  bool has_objectness = true;

  /// For [detection]: the cells along each axis, and whether it gives the roots of sizes.
  int side = 0;
  bool squares_sizes = false;

  /// Suppression subtracts (centre distance² / enclosing diagonal²) to this power from the IoU,
  /// unless it is 0.
  float nms_distance_power = 0;

  /// How much the weights file grows with each class, which helps to explain one that does not fit.
  std::int64_t parameters_per_class = 0;

  int entries() const { return coords + (has_objectness ? 1 : 0) + classes; }
  /// The channels that its input must have.
  std::int64_t input_channels() const {
    const std::int64_t boxes = std::ssize(anchors);
    return kind == Kind::detection ? std::int64_t{side} * side * (classes + 5 * boxes)
                                   : entries() * boxes;
  }
  /// How far apart x, y, w and h lie.
  int coordinate_stride() const { return kind == Kind::gaussian_yolo ? 2 : 1; }
};

/// The values that an array has before training: mean + spread · a draw for each.
struct Initializer {
  enum class Draw { uniform, normal };  ///< U(−1, 1) or N(0, 1).

  float mean = 0;
  float spread = 0;
  Draw draw = Draw::uniform;
  /// For filters: this is added where each reads its own channel, at the window's centre.
  float diagonal = 0;
  /// For filters: at each place of the window, a filter's weights then sum to 0 over the channels.
  bool is_centred = false;
};

/// One array in the weights file.
struct ParameterArray {
  enum class Role { bias, scale, mean, variance, weights };

  Role role;
  int layer;
  std::int64_t offset;
  Shape shape;
  Initializer start;
  /// Whether the filters are these weights' last axis because the file is one of the oldest. They
  /// are saved the usual way round.
  bool is_transposed = false;
  /// Whether they are because the cfg says `flipped=1`. They are saved as they are.
  bool is_flipped = false;
  /// In a recurrent layer, the part that it belongs to, such as "self" or "U_f".
  std::string_view sublayer;

  /// False for the statistics of a batch norm, which are measured.
  bool is_learned() const { return role != Role::mean && role != Role::variance; }
  bool has_filters_last() const { return is_transposed || is_flipped; }
  /// How many neighbouring weights read the same channel.
  std::int64_t channel_run() const {
    return std::int64_t{shape.h} * shape.w * (has_filters_last() ? shape.n : 1);
  }
};

/// What `stopbackward` and its kin take away from one layer in training.
struct Freezing {
  /// No gradient enters the layer, nor leaves it if it has a loss.
  bool is_detached = false;
  /// The optimiser leaves it alone, so its weights do not even decay.
  bool keeps_weights = false;
  /// Its batch norms use the rolling statistics, and do not change them.
  bool keeps_statistics = false;

  friend bool operator==(const Freezing&, const Freezing&) = default;
};

/// One cfg section after [net].
struct Layer {
  std::string type;
  Location where;
  /// Its main settings, for people to read.
  std::string summary;
  graph::Value input = 0;  ///< The output of the layer before.
  graph::Value output = 0;
  std::int64_t parameters = 0;
  Freezing freezing;
  std::optional<graph::Value> logits;  ///< What a [softmax] or [logistic] activates.
};

/// What one branch of a recurrent layer gives at one time step.
struct StepValue {
  int layer;
  int step;
  std::string_view branch;
  graph::Value value;
};

/// A cfg lowered to a graph, for one shape of input.
struct Network {
  /// Has every layer, and as its outputs what inference needs: the heads' inputs, or else the last
  /// layer's output.
  graph::Graph graph;
  std::vector<Layer> layers;
  std::vector<Head> heads;
  /// By layer, and within a step in the order in which they are worked out.
  std::vector<StepValue> step_values;
  /// In the order of the weights file, which is also that of the model's flat array.
  std::vector<ParameterArray> parameters;
  std::int64_t parameter_count = 0;
  /// The class hierarchy of a classifier, if it has one.
  std::shared_ptr<const Tree> tree;

  const Shape& input_shape() const { return graph[graph.inputs().front()].shape; }
  const Shape& output_shape(int layer) const { return graph[layers[layer].output].shape; }
  int classes() const {
    return heads.empty() ? graph[layers.back().output].shape.sample_size() : heads.back().classes;
  }
};

}  // namespace gloam
