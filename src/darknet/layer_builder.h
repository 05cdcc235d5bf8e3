#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "darknet/lower.h"

namespace gloam::darknet {

/// Thrown for layers that cannot be joined at this size of input, though they may at another.
struct SizeMismatch : Error {
  using Error::Error;
};

/// Thrown in place of an error about a shape that is only a placeholder.
struct PoisonedShape : std::exception {};

struct Norm {
  graph::Value scale;
  graph::Value mean;
  graph::Value variance;
  /// Whether training uses these statistics as they are, as inference does.
  bool is_fixed = false;
};

/// The arrays of a layer that learns.
struct Filters {
  graph::Value weights;
  graph::Value bias;  ///< With a batch norm, this is its shift.
  std::optional<Norm> norm;
};

/// The activations that are one op, by their names in a cfg.
std::span<const std::pair<std::string_view, graph::Activation>> plain_activations();

/// What a layer's lowering function works with: its section, and the network so far.
class LayerBuilder {
 public:
  /// Adds the network's inputs. Without an `input`, that is a placeholder.
  LayerBuilder(const Cfg& cfg, const std::optional<Shape>& input, const Conventions& conventions,
               const Regime& regime, Network& network, Diagnostics& diagnostics);

  /// Lowers the next section of the cfg.
  void add_layer();
  /// Takes the place of a section that could not be lowered. Its shape is poisoned, and so is every
  /// extent that is computed from it.
  void add_placeholder();

  /// Call one of these before rejecting a shape. They throw PoisonedShape if it is poisoned.
  void require_known_shape(graph::Value value) const;
  void require_known_channels(graph::Value value) const;
  bool has_known_channels(graph::Value value) const { return !poison_[value].channels; }
  /// The same for a layer that needs more of an earlier one than its output.
  void require_lowered(int layer) const;
  /// Reports an error after which this layer can still be lowered.
  void report_error(const Location& where, std::string text) {
    diagnostics_.report({Severity::error, where, std::move(text)});
  }

  int index() const { return static_cast<int>(network_.layers.size()); }
  const Section& section() const { return section(index()); }
  const Section& section(int layer) const { return cfg_.layers[layer]; }
  bool is_last() const { return index() + 1 == std::ssize(cfg_.layers); }
  const Section& net() const { return cfg_.net; }
  const Conventions& conventions() const { return conventions_; }
  const Regime& regime() const { return regime_; }
  bool uses_batch_statistics() const {
    return regime_.is_training && !freezing_[index()].keeps_statistics;
  }
  Network& network() { return network_; }
  Diagnostics& diagnostics() { return diagnostics_; }

  /// The previous layer's output.
  graph::Value input() const;
  /// For the ops that draw random numbers, in training.
  graph::Value random_seed() const { return network_.graph.inputs()[1]; }
  graph::Value output_of(int layer) const { return outputs_[layer]; }
  /// Makes later layers that name the previous one read this instead. Returns it.
  graph::Value overwrite_input(graph::Value value);
  Shape shape(graph::Value value) const { return network_.graph[value].shape; }

  /// The earlier layers that a key lists. The key is required; negative entries count back.
  std::vector<int> referenced_layers(std::string_view key) const;

  graph::Value add(graph::Op op, const std::vector<graph::Value>& inputs = {});
  /// Throws Error if so many more operations would be past the limit for a graph. An op that holds
  /// a table counts as one more for each entry, so a layer calls this before it fills a long one.
  void require_room(std::int64_t operations) const;
  /// A shape of computed extents, for this network's batch.
  Shape sample_shape(std::int64_t channels, std::int64_t height, std::int64_t width) const;

  /// Takes the next array from the weights file. By default, weights start as √(2 / the inputs of a
  /// filter) · U(−1, 1), and other arrays as what changes nothing.
  graph::Value parameter(ParameterArray::Role role, const Shape& shape,
                         std::optional<Initializer> start = {});
  /// How a convolution's weights start, which depends on the fork.
  Initializer convolution_start(const Shape& weights) const;

  /// The name of the activation that a key of the section gives.
  std::string_view activation(std::string_view fallback, std::string_view key = "activation") const;
  graph::Value apply(std::string_view activation, graph::Value value);
  /// Applies the section's `activation`, and names it in the summary.
  graph::Value activate(graph::Value value, std::string_view fallback);
  graph::Value sum(graph::Value a, graph::Value b);
  graph::Value product(graph::Value a, graph::Value b);
  graph::Value scaled(graph::Value value, float scale, float offset = 0);
  graph::Value channels(graph::Value value, int first, int count);
  /// Reads the same values, in NCHW order, as another shape.
  graph::Value reshaped(graph::Value value, const Shape& to);
  /// Reads the tree that the section names, if any, which must have this many classes. Give
  /// `source` if that number is its count of channels, which may be poisoned.
  std::shared_ptr<const Tree> read_tree(int classes, std::optional<graph::Value> source = {}) const;

  void set_summary(std::string summary) { summary_ = std::move(summary); }
  /// Records what a [softmax] or [logistic] activates, for its loss.
  void set_logits(graph::Value logits) { logits_ = logits; }
  /// The arrays of each [convolutional] layer so far, for `share_index`.
  std::map<int, Filters>& filters_by_layer() { return filters_by_layer_; }

 private:
  /// Which extents of a value are arbitrary, because they follow from a placeholder.
  struct Poison {
    bool channels = false;
    bool size = false;
  };

  Poison poison_of(const graph::Node& node) const;
  /// Blames this layer for a shape that the graph refuses, unless that follows from the `inputs`.
  [[noreturn]] void fail_here(const Error& cause, std::span<const graph::Value> inputs) const;

  const Cfg& cfg_;
  const Conventions& conventions_;
  Regime regime_;
  std::vector<Freezing> freezing_;
  Network& network_;
  Diagnostics& diagnostics_;
  std::vector<graph::Value> outputs_;
  std::vector<Poison> poison_;  ///< By value.
  std::vector<int> failed_layers_;
  std::map<int, Filters> filters_by_layer_;
  std::int64_t operations_ = 0;
  /// Of the layer that is being lowered.
  std::string summary_;
  std::optional<graph::Value> logits_;
};

}  // namespace gloam::darknet
