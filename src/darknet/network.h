#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "darknet/freezing.h"
#include "darknet/head.h"
#include "graph/graph.h"

namespace gloam::darknet {

/// The values that an array has before training: mean + spread · a draw for each.
struct Start {
  enum class Draw { uniform, normal };  ///< U(−1, 1) or N(0, 1).

  float mean = 0;
  float spread = 0;
  Draw draw = Draw::uniform;
};

/// One array in the weights file.
struct ParameterArray {
  enum class Role { bias, scale, mean, variance, weights };

  Role role;
  int layer;
  std::int64_t offset;
  Shape shape;
  Start start;
  /// Whether the file has these weights with the filters as their last axis, and not their first.
  bool is_transposed = false;
  /// In a recurrent layer, the part that it belongs to, such as "self" or "U_f".
  std::string_view sublayer;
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
  int classes() const {
    return heads.empty() ? graph[layers.back().output].shape.sample_size() : heads.back().classes;
  }
};

}  // namespace gloam::darknet
