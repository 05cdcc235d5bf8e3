#include "export/builder.h"

#include <fmt/core.h>

#include <utility>

namespace gloam::onnx {

void Builder::enter(int layer) {
  scope_ = fmt::format("{}_{}", layer, network_.layers[layer].type);
}

std::string Builder::unique_name(std::string_view label) {
  const std::string name = fmt::format("{}/{}", scope_, label);
  const int use = ++uses_[name];
  return use == 1 ? name : fmt::format("{}_{}", name, use);
}

Tensor Builder::input(const std::string& name, Integers extents) {
  document_.inputs.push_back({name, std::move(extents)});
  return name;
}

void Builder::output(const std::string& name, const Tensor& value, Integers extents) {
  // The value may be an input, or another output too.
  document_.nodes.push_back({.op = "Identity", .inputs = {value}, .output = name, .name = name});
  document_.outputs.push_back({name, std::move(extents)});
}

Tensor Builder::add(std::string_view op, std::vector<Tensor> inputs, Attributes attributes) {
  Tensor name = unique_name(op);
  document_.nodes.push_back(
      {std::string(op), std::move(inputs), std::move(attributes), name, name});
  return name;
}

Tensor Builder::deferred(std::string_view label, Integers extents,
                         std::function<std::string()> bytes) {
  document_.initializers.push_back(
      {unique_name(label), DataType::float32, std::move(extents), std::move(bytes)});
  return document_.initializers.back().name;
}

Tensor Builder::floats(std::string_view label, Integers extents, std::vector<float> values) {
  return deferred(label, std::move(extents),
                  [kept = std::move(values)] { return raw_bytes<float>(kept); });
}

Tensor Builder::integers(std::string_view label, Integers values) {
  const std::int64_t count = std::ssize(values);
  document_.initializers.push_back(
      {unique_name(label), DataType::int64, {count}, [kept = std::move(values)] {
         return raw_bytes<std::int64_t>(kept);
       }});
  return document_.initializers.back().name;
}

Tensor Builder::affine(Tensor x, float scale, float offset) {
  if (scale != 1) x = add("Mul", {x, scalar(scale)});
  return offset == 0 ? x : add("Add", {x, scalar(offset)});
}

Tensor Builder::clip(const Tensor& x, float least, float most) {
  return add("Clip", {x, floats("min", {}, {least}), floats("max", {}, {most})});
}

Tensor Builder::indicator(std::string_view comparison, const Tensor& a, const Tensor& b) {
  return add("Cast", {add(comparison, {a, b})}, {{"to", static_cast<int>(DataType::float32)}});
}

Tensor Builder::maximum(const Tensor& x, int axis) {
  return add("ReduceMax", {x}, {{"axes", Integers{axis}}});
}

Tensor Builder::reshape(const Tensor& x, Integers extents) {
  constexpr int unchanged = 0;
  extents.insert(extents.begin(), document_.has_dynamic_batch ? unchanged : 1);
  return add("Reshape", {x, integers("shape", std::move(extents))});
}

Tensor Builder::slice(const Tensor& x, const std::vector<Range>& ranges) {
  if (ranges.empty()) return x;
  const auto each = [&](std::string_view label, int Range::* member) {
    Integers values;
    for (const Range& range : ranges) values.push_back(range.*member);
    return integers(label, std::move(values));
  };
  return add("Slice", {x, each("starts", &Range::first), each("ends", &Range::end),
                       each("axes", &Range::axis), each("steps", &Range::step)});
}

Tensor Builder::gather(const Tensor& x, int axis, Integers indices) {
  return add("Gather", {x, integers("indices", std::move(indices))}, {{"axis", axis}});
}

Tensor Builder::concat(std::vector<Tensor> parts, int axis) {
  return parts.size() == 1 ? parts.front() : add("Concat", std::move(parts), {{"axis", axis}});
}

Tensor Builder::pad(const Tensor& x, const Integers& before, const Integers& after, float fill) {
  Integers pads;
  for (const Integers* const side : {&before, &after}) {
    pads.push_back(0);
    for (const std::int64_t margin : *side) pads.push_back(margin);
  }
  if (pads == Integers(pads.size())) return x;
  return add("Pad", {x, integers("pads", std::move(pads)), floats("fill", {}, {fill})});
}

Tensor Builder::repeat_for_batch(const Tensor& constant) {
  if (!document_.has_dynamic_batch) return constant;
  const Tensor batch = gather(add("Shape", {document_.inputs.front().name}), 0, {0});
  return add("Expand", {constant, concat({batch, integers("shape", {1, 1, 1})}, 0)});
}

}  // namespace gloam::onnx
