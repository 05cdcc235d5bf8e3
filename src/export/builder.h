#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "darknet/network.h"
#include "export/document.h"

namespace gloam::onnx {

/// The half-open range of an axis, in steps.
struct Range {
  int axis;
  int first;
  int end;
  int step = 1;
};

/// The extents of one sample.
inline Integers extents_of(const Shape& shape) {
  return {shape.c, shape.h, shape.w};
}

template <class T>
std::string raw_bytes(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Appends to a document, and names what it adds after the cfg's layer: `12_maxpool/MaxPool`.
/// Axis 0 of every computed tensor is the batch.
class Builder {
 public:
  /// Both must outlive the builder.
  Builder(Document& document, const darknet::Network& network)
      : document_(document), network_(network) {}

  /// What is added from now on belongs to this layer.
  void enter(int layer);

  Tensor input(const std::string& name, Integers extents);
  void output(const std::string& name, const Tensor& value, Integers extents);
  Tensor add(std::string_view op, std::vector<Tensor> inputs, Attributes attributes = {});

  /// Floats that are worked out only when the file is made.
  Tensor deferred(std::string_view label, Integers extents, std::function<std::string()> bytes);
  Tensor floats(std::string_view label, Integers extents, std::vector<float> values);
  Tensor scalar(float value) { return floats("constant", {}, {value}); }
  Tensor integers(std::string_view label, Integers values);

  /// scale · x + offset.
  Tensor affine(Tensor x, float scale, float offset = 0);
  Tensor clip(const Tensor& x, float least, float most);
  /// 1 where a comparison holds, and 0 elsewhere.
  Tensor indicator(std::string_view comparison, const Tensor& a, const Tensor& b);
  /// Along one axis, which stays with the extent 1.
  Tensor maximum(const Tensor& x, int axis);

  /// Gives each sample these extents.
  Tensor reshape(const Tensor& x, Integers extents);
  Tensor slice(const Tensor& x, const std::vector<Range>& ranges);
  Tensor gather(const Tensor& x, int axis, Integers indices);
  Tensor concat(std::vector<Tensor> parts, int axis);
  /// The margins are for the axes after the batch's.
  Tensor pad(const Tensor& x, const Integers& before, const Integers& after, float fill);
  /// An NCHW constant of one sample, once for each sample of the batch.
  Tensor repeat_for_batch(const Tensor& constant);

 private:
  std::string unique_name(std::string_view label);

  Document& document_;
  const darknet::Network& network_;
  std::string scope_;
  std::map<std::string, int> uses_;
};

}  // namespace gloam::onnx
