#include "graph/ops.h"

#include <functional>
#include <numeric>
#include <ranges>

#include "base/error.h"

namespace gloam::graph {
namespace {

void require(bool holds, std::string_view op, Shapes inputs) {
  if (holds) return;
  std::string shapes;
  for (const Shape& shape : inputs) shapes += fmt::format(" {}x{}", to_string(shape), shape.n);
  fail("{} cannot take inputs of the shapes{}", op, shapes);
}

Shape per_channel(int channels) {
  return {.c = channels};
}

/// Whether `inner`, spread on the lattice and moved by the margin, lies within `outer`.
bool fits(const Shape& inner, const Lattice& lattice, int margin, const Shape& outer) {
  const auto last = [&](std::int64_t extent) { return margin + (extent - 1) * lattice.step; };
  return inner.n == outer.n && lattice.first_channel <= outer.c - inner.c &&
         last(inner.h) < outer.h && last(inner.w) < outer.w;
}

}  // namespace

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& typed) { return typed.name; }, op);
}

Shape Convolution::output_shape(Shapes inputs) const {
  const Shape& in = inputs[x];
  const int filters = inputs[weights].n;
  const Shape out = Shape::checked(in.n, filters, window.y.output(in.h), window.x.output(in.w));
  require(in.c % groups == 0 && filters % groups == 0 &&
              inputs[weights] == Shape{filters, in.c / groups, window.y.size, window.x.size} &&
              inputs[bias] == per_channel(filters) &&
              (inputs.size() > residual ? inputs[residual] == out
                                        : final_activation == Activation::linear),
          name, inputs);
  return out;
}

Shape Pool::output_shape(Shapes inputs) const {
  const auto windows = [](const WindowAxis& axis, int input) {
    const int count = axis.output(input);
    if (axis.taps_inside(0, input).count() < 1 || axis.taps_inside(count - 1, input).count() < 1) {
      fail(
          "with {} of padding, a window of {} lies wholly outside the input of {}; use less "
          "padding",
          axis.pad_before + axis.pad_after, axis.size, input);
    }
    return count;
  };
  const Shape& in = inputs[0];
  return Shape::checked(in.n, in.c, windows(window.y, in.h), windows(window.x, in.w));
}

Shape BatchNorm::output_shape(Shapes inputs) const {
  for (const int i : {scale, shift, mean, variance}) {
    require(inputs[i] == per_channel(inputs[x].c) && epsilon > 0, name, inputs);
  }
  return inputs[x];
}

Shape FoldBatchNorm::output_shape(Shapes inputs) const {
  for (const int i : {scale, variance}) {
    require(inputs[i] == per_channel(inputs[weights].n) && epsilon > 0, name, inputs);
  }
  return inputs[weights];
}

Shape Arithmetic::output_shape(Shapes inputs) {
  for (const auto axis : {&Shape::n, &Shape::c, &Shape::h, &Shape::w}) {
    require(inputs[1].*axis == inputs[0].*axis || inputs[1].*axis == 1, name, inputs);
  }
  return inputs[0];
}

Shape Softmax::output_shape(Shapes inputs) const {
  require(std::reduce(run_lengths.begin(), run_lengths.end()) == inputs[0].c, name, inputs);
  return inputs[0];
}

Shape Concat::output_shape(Shapes inputs) {
  const Shape& first = inputs[0];
  std::int64_t channels = 0;
  for (const Shape& in : inputs) {
    require(in.n == first.n && in.h == first.h && in.w == first.w, name, inputs);
    channels += in.c;
  }
  return Shape::checked(first.n, channels, first.h, first.w);
}

Shape Slice::output_shape(Shapes inputs) const {
  require(fits(shape, lattice, 0, inputs[0]), name, inputs);
  return shape;
}

Shape Pad::output_shape(Shapes inputs) const {
  require(fits(inputs[0], lattice, margin, shape), name, inputs);
  return shape;
}

Shape Upsample::output_shape(Shapes inputs) const {
  const Shape& in = inputs[0];
  return Shape::checked(in.n, in.c, std::int64_t{in.h} * factor, std::int64_t{in.w} * factor);
}

Shape Permute::output_shape(Shapes inputs) const {
  const std::int64_t size =
      std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{});
  require(size == inputs[0].size() && size == shape.size() && order.size() == extents.size(), name,
          inputs);
  return shape;
}

int Permute::source(int position) const {
  int source = 0;
  for (const int axis : order | std::views::reverse) {
    const int stride =
        std::accumulate(extents.begin() + axis + 1, extents.end(), 1, std::multiplies{});
    source += position % extents[axis] * stride;
    position /= extents[axis];
  }
  return source;
}

}  // namespace gloam::graph
