// Widens a graph that ONNX Runtime has quantised. Weights get the floats that their integers stand
// for, and all other tensors stay in floats, so that the rounding between the layers is gone.

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "onnx/reader/flow.h"
#include "onnx/reader/movement.h"

namespace gloam::onnx::reader {

std::optional<std::vector<Id>> Flow::add_quantised(Node& node, std::vector<Id> inputs) {
  const std::string op = node.op;
  if (inputs.empty() || inputs[0] == no_tensor) return std::nullopt;
  const auto in = [&](std::size_t index) {
    return index < inputs.size() ? inputs[index] : no_tensor;
  };
  const std::int64_t axis = whole(node.number("axis", 1));
  try {
    if (op == "DynamicQuantizeLinear") return {{inputs[0], add_constant(1), add_constant(0)}};
    if (op == "DequantizeLinear") return {{dequantised(inputs[0], in(1), in(2), axis)}};
    if (op == "QuantizeLinear") return {{clipped_as_quantised(inputs[0], in(1), in(2))}};
    if (op == "ConvInteger" || op == "MatMulInteger") {
      node.op = op == "ConvInteger" ? "Conv" : "MatMul";
      const Id weights = dequantised(in(1), add_constant(1), in(3), op == "ConvInteger" ? 0 : -1);
      return add_step(node, {inputs[0], weights});
    }
    if (op.starts_with("QLinear") || op == "QGemm") return {{add_quantised_op(node, inputs)}};
  } catch (const TooMuchWork&) {
    throw;
  } catch (const Error& error) {
    fail("cannot widen the {} node '{}': {}", excerpt(op), excerpt(node.name), error.what());
  }
  return std::nullopt;
}

Id Flow::dequantised(Id id, Id scale, Id zero, std::int64_t axis) {
  if (id == no_tensor || scale == no_tensor) fail("it lacks an input");
  const Array& integers = (*this)[id];
  // Floats that were quantised in the graph are as they were.
  if (!integers.is_constant || !integers.is_integer) return id;
  const std::span scales = (*this)[scale].values;
  const std::span zeros = (*this)[zero == no_tensor ? add_constant(0) : zero].values;
  const std::size_t count = std::max(scales.size(), zeros.size());
  const int along = count > 1 ? axis_in(integers.dims, axis) : 0;
  if (scales.empty() || zeros.empty() ||
      (count > 1 && std::cmp_not_equal(count, integers.dims[along]))) {
    fail("it needs a constant scale for the tensor, or one for each channel");
  }
  const std::int64_t inner = count > 1 ? size_from(integers.dims, along + 1) : integers.size();
  meter_.spend(integers.size());
  Array floats{integers.dims, true, integers.values};
  for (std::int64_t first = 0, run = 0; first < std::ssize(floats.values); first += inner, ++run) {
    const float factor = scales[run % scales.size()];
    const float offset = zeros[run % zeros.size()];
    for (float& value : std::span(floats.values).subspan(first, inner)) {
      value = (value - offset) * factor;
    }
  }
  return add_tensor(std::move(floats));
}

/// The quantiser drops a Relu or a Relu6 whose work the range of the integers does.
Id Flow::clipped_as_quantised(Id id, Id scale, Id zero) {
  is_quantised_ = true;
  constexpr std::string_view clipped_ops = "Conv Gemm MatMul Add BatchNormalization";
  if (scale == no_tensor || zero == no_tensor || (*this)[scale].values.size() != 1 ||
      (*this)[zero].values != std::vector{(*this)[zero].lowest} ||
      std::ranges::count(words_in(clipped_ops), op_of(id)) == 0) {
    return id;
  }
  Node clip{"Clip", producer(id)->node.name};
  clip.attributes[range_attribute];
  clip.attributes["min"].numbers = {0};
  const float highest = ((*this)[zero].highest - (*this)[zero].lowest) * (*this)[scale].values[0];
  if (std::abs(highest - 6) < 0.01F) clip.attributes["max"].numbers = {6};
  return add_step(std::move(clip), {id}).front();
}

/// Each operand of these ops comes with its scale and zero, and so does the output.
Id Flow::add_quantised_op(Node& node, const std::vector<Id>& inputs) {
  const auto in = [&](std::size_t index) {
    return index < inputs.size() ? inputs[index] : no_tensor;
  };
  const auto operand = [&](std::size_t first, std::int64_t axis) {
    return dequantised(in(first), in(first + 1), in(first + 2), axis);
  };
  node.op = node.op == "QGemm" ? "Gemm" : node.op.substr(std::string_view("QLinear").size());
  std::vector<Id> operands;
  std::size_t output = inputs.size() / 3 * 3;
  if (node.op == "Concat") {
    output = 0;
    for (std::size_t first = 2; first < inputs.size(); first += 3) {
      operands.push_back(operand(first, 0));
    }
  } else if (node.op == "Conv" || node.op == "Gemm") {
    const bool is_conv = node.op == "Conv";
    output = is_conv ? 6 : 7;
    operands = {in(0), operand(3, is_conv || node.number("transB", 0) != 0 ? 0 : 1)};
    if (const Id bias = in(is_conv ? 8 : 6); bias != no_tensor) {
      const Id scale = add_step({"Mul", node.name}, {in(1), in(4)}).front();
      operands.push_back(dequantised(bias, scale, no_tensor, 0));
    }
  } else {
    for (std::size_t first = 0; first < output; first += 3) operands.push_back(operand(first, -1));
  }
  // A QLinearSoftmax states the opset that it follows.
  const std::int64_t own =
      std::exchange(opset_, whole(node.number("opset", static_cast<double>(opset_))));
  const Id result = add_step(node, operands).front();
  opset_ = own;
  return clipped_as_quantised(result, in(output), in(output + 1));
}

}  // namespace gloam::onnx::reader
