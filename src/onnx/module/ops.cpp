#include "onnx/module/ops.h"

#include <algorithm>
#include <limits>
#include <map>
#include <stdexcept>
#include <utility>

namespace gloam::onnx {
namespace {

using graph::Window;
using graph::WindowAxis;

/// The line `inner · x + offset` from `least` to `most`, which continues with the slope `outer`.
Tensor bent_line(Builder& builder, const Tensor& x, float least, float most, float inner,
                 float outer, float offset) {
  const Tensor inside = builder.clip(x, least, most);
  const Tensor beyond = builder.add("Sub", {x, inside});
  return builder.add("Add", {builder.affine(inside, inner, offset), builder.affine(beyond, outer)});
}

Tensor stair(Builder& builder, const Tensor& x) {
  const Tensor steps = builder.add("Floor", {builder.affine(x, 0.5F)});
  const Tensor past_tread = builder.add("Sub", {x, builder.affine(steps, 2, 1)});
  return builder.add("Add", {steps, builder.add("Relu", {past_tread})});
}

/// Darknet gives the coefficient of x³ fewer digits than the usual √(2/π) · 0.044715.
Tensor gelu(Builder& builder, const Tensor& x) {
  const Tensor slope = builder.affine(builder.add("Mul", {x, x}), 0.035677F, 0.797885F);
  const Tensor gate = builder.add("Tanh", {builder.add("Mul", {x, slope})});
  return builder.add("Mul", {x, builder.affine(gate, 0.5F, 0.5F)});
}

Tensor softmax_equal_runs(Builder& builder, const Tensor& x, const Integers& extents, int axis,
                          int length) {
  if (extents[axis - 1] == length) return builder.add("Softmax", {x}, {{"axis", axis}});
  Integers by_run = extents;
  by_run[axis - 1] /= length;
  by_run.insert(by_run.begin() + axis, length);
  const Tensor runs = builder.reshape(x, by_run);
  return builder.reshape(builder.add("Softmax", {runs}, {{"axis", axis + 1}}), extents);
}

Window whole_of(const Shape& in) {
  return {{.size = in.h}, {.size = in.w}};
}

/// How far the last of `windows` reaches past the input. It is negative if cells are left over.
int overhang(const WindowAxis& axis, int input, int windows) {
  return axis.source(windows - 1) + axis.reach() - input;
}

/// The same windows with padding that runtimes like: equal on both sides if that can be, and else
/// the least. ONNX has no negative padding, so more windows may follow them.
WindowAxis with_plain_padding(WindowAxis axis, int input) {
  const int needed = overhang(axis, input, axis.output(input));
  const bool may_be_equal = needed <= axis.pad_before && axis.pad_before < needed + axis.stride;
  axis.pad_after = may_be_equal ? axis.pad_before : std::max(needed, 0);
  return axis;
}

Attributes attributes_of(const Window& window) {
  const auto& [y, x] = window;
  Attributes attributes{{"kernel_shape", Integers{y.size, x.size}},
                        {"strides", Integers{y.stride, x.stride}},
                        {"pads", Integers{y.pad_before, x.pad_before, y.pad_after, x.pad_after}}};
  if (y.dilation > 1 || x.dilation > 1) attributes["dilations"] = Integers{y.dilation, x.dilation};
  return attributes;
}

Tensor slide(Builder& builder, std::string_view op, const std::vector<Tensor>& operands,
             Attributes attributes, const Window& window, const Shape& in, const Shape& out) {
  const Window plain{with_plain_padding(window.y, in.h), with_plain_padding(window.x, in.w)};
  attributes.merge(attributes_of(plain));
  const Tensor all = builder.add(op, operands, attributes);
  return slice(builder, {out}, all, {1, out.c, plain.y.output(in.h), plain.x.output(in.w)});
}

/// Few runtimes dilate a pool. Only `maxpool_depth` does, and its windows interleave to cover each
/// row once, so folding the row puts each window in a column.
Tensor interleaved_maximum(Builder& builder, const graph::Pool& op, const Tensor& x,
                           const Shape& in, const Shape& out) {
  const WindowAxis& axis = op.window.x;
  if (op.kind != graph::Pool::Kind::max || op.window.y != WindowAxis{} || axis.stride != 1 ||
      axis.dilation != out.w) {
    throw std::logic_error("no layer dilates a pool like this");
  }
  const Tensor padded = builder.pad(x, {0, 0, axis.pad_before}, {0, 0, axis.pad_after},
                                    std::numeric_limits<float>::lowest());
  const Tensor folded = builder.reshape(padded, {in.c * in.h, axis.size, out.w});
  return builder.reshape(builder.maximum(folded, 2), extents_of(out));
}

/// Makes each cell the first of a block of step × step.
Tensor spread(Builder& builder, const Tensor& x, const Shape& in, std::int64_t step, float fill) {
  const Tensor cells = builder.reshape(x, {in.c * in.h, in.w, 1});
  const Tensor wide = builder.pad(cells, {0, 0, 0}, {0, 0, step - 1}, fill);
  const Tensor rows = builder.reshape(wide, {in.c * in.h, 1, in.w * step});
  const Tensor tall = builder.pad(rows, {0, 0, 0}, {0, step - 1, 0}, fill);
  return builder.reshape(tall, {in.c, in.h * step, in.w * step});
}

}  // namespace

Tensor activate(Builder& builder, graph::Activation activation, const Tensor& x) {
  using enum graph::Activation;
  const auto gated = [&](const Tensor& gate) { return builder.add("Mul", {x, gate}); };
  switch (activation) {
    case linear: break;
    case relu: return builder.add("Relu", {x});
    case leaky: return builder.add("LeakyRelu", {x}, {{"alpha", 0.1F}});
    case relie: return builder.add("LeakyRelu", {x}, {{"alpha", 0.01F}});
    case ramp: return builder.add("Add", {builder.add("Relu", {x}), builder.affine(x, 0.1F)});
    case relu6: return builder.clip(x, 0, 6);
    case hardtan: return builder.clip(x, -1, 1);
    case lhtan: return bent_line(builder, x, 0, 1, 1, 0.001F, 0);
    case plse: return bent_line(builder, x, -4, 4, 0.125F, 0.01F, 0.5F);
    case stair: return onnx::stair(builder, x);
    // ONNX's Sign gives 0 for 0.
    case sign: return builder.affine(builder.is_positive(x), 2, -1);
    case elu: return builder.add("Elu", {x});
    case selu: return builder.add("Selu", {x}, {{"alpha", 1.6732F}, {"gamma", 1.0507F}});
    case logistic: return builder.add("Sigmoid", {x});
    case loggy: return builder.affine(builder.add("Sigmoid", {x}), 2, -1);
    case tanh: return builder.add("Tanh", {x});
    case swish: return gated(builder.add("Sigmoid", {x}));
    case gelu: return onnx::gelu(builder, x);
    case mish: return gated(builder.add("Tanh", {builder.add("Softplus", {x})}));
    case hard_mish:
      return gated(builder.add("HardSigmoid", {x}, {{"alpha", 0.5F}, {"beta", 1.0F}}));
  }
  return x;
}

Tensor normalize_channels(Builder& builder, const graph::NormalizeChannels& op, const Tensor& x,
                          int channels) {
  using Kind = graph::NormalizeChannels::Kind;
  Tensor epsilon = builder.floats("epsilon", {}, {op.epsilon});
  Tensor shares;
  if (op.kind == Kind::clamp) {
    shares = builder.at_least(x, op.floor);
  } else {
    // Large exponentials overflow, so all are shifted, and the epsilon too if it is absolute.
    const Tensor largest = builder.maximum(x, 1);
    shares = builder.add("Exp", {builder.add("Sub", {x, builder.repeat(largest, 1, channels)})});
    if (op.kind == Kind::exp) {
      epsilon = builder.add("Mul", {builder.add("Exp", {builder.add("Neg", {largest})}), epsilon});
    }
  }
  const Tensor sum = builder.add("Add", {builder.sum(shares, {1}, channels), epsilon});
  return builder.add("Div", {shares, builder.repeat(sum, 1, channels)});
}

Tensor attend(Builder& builder, const graph::Attention& op, const Tensor& x, const Shape& in) {
  const auto transposed = [&](const Tensor& tensor, const Integers& order) {
    return builder.add("Transpose", {tensor}, {{"perm", order}});
  };
  const int channels = in.c / op.heads;
  const int keys = op.key_channels;
  // Each is [head][area][pixel][channel].
  const Tensor all = transposed(
      builder.reshape(x, {op.heads, channels, op.areas, op.area_pixels(in)}), {0, 1, 3, 4, 2});
  const auto part = [&](int first, int end) { return builder.slice(all, {{4, first, end}}); };
  const Tensor queries = part(0, keys);
  const Tensor scores =
      builder.add("MatMul", {queries, transposed(part(keys, 2 * keys), {0, 1, 2, 4, 3})});
  const Tensor shares =
      builder.add("Softmax", {builder.affine(scores, 1 / op.temperature())}, {{"axis", 4}});
  const Tensor sums = builder.add("MatMul", {shares, part(2 * keys, channels)});
  return builder.reshape(transposed(sums, {0, 1, 4, 2, 3}),
                         {op.heads * op.value_channels(in), in.h, in.w});
}

/// A tree has thousands of runs but few lengths, so the runs of each length go through together.
Tensor softmax_runs(Builder& builder, const Tensor& x, const Integers& extents, int axis,
                    std::span<const int> run_lengths) {
  std::map<int, Integers> members;
  std::int64_t count = 0;
  for (const int length : run_lengths) {
    for (int i = 0; i < length; ++i) members[length].push_back(count++);
  }
  if (members.size() == 1) return softmax_equal_runs(builder, x, extents, axis, run_lengths[0]);

  std::vector<Tensor> parts;
  Integers places(count);
  std::int64_t next_place = 0;
  for (const auto& [length, indices] : members) {
    Integers part = extents;
    part[axis - 1] = std::ssize(indices);
    parts.push_back(
        softmax_equal_runs(builder, builder.gather(x, axis, indices), part, axis, length));
    for (const std::int64_t index : indices) places[index] = next_place++;
  }
  return builder.gather(builder.concat(parts, axis), axis, places);
}

bool is_dense(const graph::Convolution& op, const Shape& in) {
  return op.groups == 1 && op.window == whole_of(in);
}

Tensor convolve(Builder& builder, const graph::Convolution& op, std::vector<Tensor> operands,
                const Shape& in, const Shape& out) {
  if (!is_dense(op, in)) {
    return slide(builder, "Conv", operands, {{"group", op.groups}}, op.window, in, out);
  }
  operands.front() = builder.reshape(operands.front(), {in.sample_size()});
  return builder.reshape(builder.add("Gemm", operands, {{"transB", 1}}), extents_of(out));
}

Tensor convolve_transposed(Builder& builder, const graph::TransposedConvolution& op,
                           const Tensor& x, const Tensor& weights, const Shape& in) {
  Window window = op.window;
  const int rows = overhang(window.y, op.shape.h, in.h);
  const int columns = overhang(window.x, op.shape.w, in.w);
  window.y.pad_after = std::max(rows, 0);
  window.x.pad_after = std::max(columns, 0);
  Attributes attributes = attributes_of(window);
  attributes["group"] = op.groups;
  attributes["output_padding"] = Integers{std::max(-rows, 0), std::max(-columns, 0)};
  return builder.add("ConvTranspose", {x, weights}, attributes);
}

Tensor pool(Builder& builder, const graph::Pool& op, const Tensor& x, const Shape& in,
            const Shape& out) {
  if (op.window.y.dilation > 1 || op.window.x.dilation > 1) {
    return interleaved_maximum(builder, op, x, in, out);
  }
  if (op.kind == graph::Pool::Kind::max) {
    return slide(builder, "MaxPool", {x}, {}, op.window, in, out);
  }
  if (op.window == whole_of(in)) return builder.add("GlobalAveragePool", {x});
  return slide(builder, "AveragePool", {x}, {{"count_include_pad", 0}}, op.window, in, out);
}

Tensor slice(Builder& builder, const graph::Slice& op, const Tensor& x, const Shape& in) {
  std::vector<Range> ranges;
  const auto take = [&](int axis, int first, int count, int step, int whole) {
    if (count < whole) ranges.push_back({axis, first, first + (count - 1) * step + 1, step});
  };
  take(1, op.lattice.first_channel, op.shape.c, 1, in.c);
  take(2, op.lattice.first_row, op.shape.h, op.lattice.step, in.h);
  take(3, op.lattice.first_column, op.shape.w, op.lattice.step, in.w);
  return builder.slice(x, ranges);
}

Tensor pad(Builder& builder, const graph::Pad& op, Tensor x, Shape in) {
  const auto& [channel, step, row, column, sample] = op.lattice;
  const Shape& out = op.shape;
  if (step > 1) {
    const Shape blocks{1, in.c, in.h * step, in.w * step};
    const Shape kept{1, in.c, std::min(blocks.h, out.h - row), std::min(blocks.w, out.w - column)};
    x = slice(builder, {kept}, spread(builder, x, in, step, op.fill), blocks);
    in = kept;
  }
  return builder.pad(x, {channel, row, column},
                     {out.c - channel - in.c, out.h - row - in.h, out.w - column - in.w}, op.fill);
}

Tensor permute(Builder& builder, const graph::Permute& op, Tensor x) {
  // Axes of one cell move nothing, and runtimes limit a tensor's rank.
  Integers extents;
  Integers renumbered;
  for (const int extent : op.extents) {
    if (extent > 1) extents.push_back(extent);
    renumbered.push_back(std::ssize(extents));
  }
  Integers order{0};
  for (const int axis : op.order) {
    if (op.extents[axis] > 1) order.push_back(renumbered[axis]);
  }
  if (!std::ranges::is_sorted(order)) {
    x = builder.add("Transpose", {builder.reshape(x, extents)}, {{"perm", order}});
  }
  return builder.reshape(x, extents_of(op.shape));
}

}  // namespace gloam::onnx
