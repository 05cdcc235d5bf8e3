#pragma once

#include <map>
#include <span>

#include "onnx/reader/filters.h"

namespace gloam::onnx::reader {

/// Turns tensors into layers, each when it is first asked for.
class Body {
 public:
  /// The flow must outlive it.
  explicit Body(const Flow& flow);

  const Flow& flow() const { return flow_; }
  Draft& draft() { return draft_; }
  bool is_from_filters(Id id) const { return filters_.contains(id); }

  /// Whether the first layer reads each pixel of every 2×2 block apart, as YOLOX's stem does.
  bool has_focus() const { return has_focus_; }
  /// Whether the graph scales the image or reorders its colours before the first convolution.
  bool prepares_input() const { return reorders_colours_ || draft_.type(0) != "convolutional"; }

  /// Makes one output of some filters a constant. They must not have been added yet.
  void fix_channel(Id id, int channel, float value);

  /// Adds the layers with weights that these depend on.
  void add_filters_of(std::span<const Id> ids);
  /// Throws an Error that names a node, if no layers give the tensor.
  int layer_of(Id id) { return layer_of(id, parts_of(id)); }
  /// The same for a tensor of any shape, whose values in order are those of a layer.
  int flat_layer_of(Id id);

 private:
  const Parts& parts_of(Id id);
  int layer_of(Id id, const Parts& parts);
  Parts all_of(int layer) const { return {{layer, 0, draft_.shape(layer).c}}; }

  Parts translate(Id id);
  int add_filters(const Filters& filters);
  int add_sum(Id id, const std::vector<Id>& terms);
  int add_product(Id id, Id a, Id b);
  int add_other(Id id);
  Parts rearranged(Id id);
  /// The one tensor that this is made of by moving values, or else by attention.
  Id source_of(Id id) const;

  const Flow& flow_;
  Draft draft_;
  std::map<Id, Filters> filters_;
  std::map<Id, Parts> parts_;
  int depth_ = 0;
  bool has_focus_ = false;
  bool reorders_colours_ = false;
};

}  // namespace gloam::onnx::reader
