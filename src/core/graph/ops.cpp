#include "core/graph/ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <ranges>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/graph/forward_ops.h"
#include "core/graph/noise.h"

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

/// Whether `inner`, spread on the lattice, lies within `outer`.
bool fits(const Shape& inner, const Lattice& lattice, const Shape& outer) {
  const auto span = [&](std::int64_t extent) { return (extent - 1) * lattice.step; };
  return lattice.first_sample <= outer.n - inner.n && lattice.first_channel <= outer.c - inner.c &&
         lattice.first_row + span(inner.h) < outer.h &&
         lattice.first_column + span(inner.w) < outer.w;
}

/// Whether `part` has the extent of `whole`, or 1, along each axis.
bool repeats_into(const Shape& part, const Shape& whole) {
  return std::ranges::all_of(
      std::array{&Shape::n, &Shape::c, &Shape::h, &Shape::w},
      [&](auto axis) { return part.*axis == whole.*axis || part.*axis == 1; });
}

/// Whether these are the input, weights and output of a convolution.
bool convolves(const Window& window, int groups, const Shape& in, const Shape& weights,
               const Shape& out) {
  return in.c % groups == 0 && out.c % groups == 0 &&
         weights == Shape{out.c, in.c / groups, window.y.size, window.x.size} &&
         out == Shape{in.n, out.c, window.y.output(in.h), window.x.output(in.w)};
}

}  // namespace

int WindowAxis::output(int input) const {
  if (std::int64_t{input} + pad_before + std::abs(pad_after) > limits::tensor_elements) {
    fail("the padded input is past the limit of {} elements", limits::tensor_elements);
  }
  const int padded = input + pad_before + pad_after;
  if (padded < reach()) {
    fail(
        "a window of {} does not fit in an input of {} with {} of padding; make the network's "
        "width and height larger, or the window smaller",
        reach(), input, pad_before + pad_after);
  }
  return (padded - reach()) / stride + 1;
}

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& typed) { return typed.name; }, op);
}

Shape Convolution::output_shape(Shapes inputs) const {
  const Shape& in = inputs[x];
  const int filters = inputs[weights].n;
  const Shape out = Shape::checked(in.n, filters, window.y.output(in.h), window.x.output(in.w));
  require(convolves(window, groups, in, inputs[weights], out) &&
              inputs[bias] == per_channel(filters) &&
              (inputs.size() > residual ? inputs[residual] == out
                                        : final_activation == Activation::linear),
          name, inputs);
  return out;
}

Shape TransposedConvolution::output_shape(Shapes inputs) const {
  require(convolves(window, groups, shape, inputs[weights], inputs[x]) &&
              (inputs.size() <= residual || inputs[residual] == shape),
          name, inputs);
  return shape;
}

Shape FilterGradient::output_shape(Shapes inputs) const {
  const Shape weights{inputs[dy].c, inputs[x].c / groups, window.y.size, window.x.size};
  require(convolves(window, groups, inputs[x], weights, inputs[dy]), name, inputs);
  return weights;
}

Shape Accumulate::output_shape(Shapes inputs) {
  require(inputs[x] == inputs[target] && (inputs.size() <= factor || inputs[factor] == Shape{}),
          name, inputs);
  return inputs[target];
}

Shape Moments::output_shape(Shapes inputs) {
  return Shape::checked(1, 2 * std::int64_t{inputs[0].c}, 1, 1);
}

Shape Dropout::output_shape(Shapes inputs) {
  require(inputs[seed] == seed_shape, name, inputs);
  return inputs[x];
}

Shape RandomCrop::output_shape(Shapes inputs) const {
  require(inputs[seed] == seed_shape && shape.n == inputs[x].n && shape.c == inputs[x].c &&
              fits(shape, {}, inputs[x]),
          name, inputs);
  return shape;
}

Shape Sum::output_shape(Shapes inputs) const {
  require(repeats_into(shape, inputs[0]), name, inputs);
  return shape;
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
  require(repeats_into(inputs[1], inputs[0]), name, inputs);
  return inputs[0];
}

Shape Softmax::output_shape(Shapes inputs) const {
  require(std::reduce(run_lengths.begin(), run_lengths.end()) == inputs[0].c, name, inputs);
  return inputs[0];
}

Shape Attention::output_shape(Shapes inputs) const {
  const Shape& x = inputs[0];
  require(x.c % heads == 0 && value_channels(x) > 0 && x.h * x.w % areas == 0, name, inputs);
  return {x.n, heads * value_channels(x), x.h, x.w};
}

Shape Concat::output_shape(Shapes inputs) const {
  const bool stacks = axis == Axis::samples;
  const Shape& first = inputs[0];
  std::int64_t total = 0;
  for (const Shape& in : inputs) {
    require((stacks ? in.c == first.c : in.n == first.n) && in.h == first.h && in.w == first.w,
            name, inputs);
    total += stacks ? in.n : in.c;
  }
  return Shape::checked(stacks ? total : first.n, stacks ? first.c : total, first.h, first.w);
}

std::vector<Lattice> Concat::places(Shapes inputs) const {
  std::vector<Lattice> places;
  Lattice next;
  for (const Shape& in : inputs) {
    places.push_back(next);
    if (axis == Axis::samples) {
      next.first_sample += in.n;
    } else {
      next.first_channel += in.c;
    }
  }
  return places;
}

Shape Slice::output_shape(Shapes inputs) const {
  require(fits(shape, lattice, inputs[0]), name, inputs);
  return shape;
}

Shape Pad::output_shape(Shapes inputs) const {
  require(fits(inputs[0], lattice, shape), name, inputs);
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
