#include "backends/cpu/simd/pixelwise.h"

#include "backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pixelwise.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {
namespace {

/// y = function(inputs...) for each element.
template <class Function, class... Inputs>
HWY_NOINLINE void map(const Function& function, Extent extent, Pixels<float> y, Inputs... inputs) {
  // Pixels with no gaps between them are one long pixel, which fills every vector.
  if (y.stride == extent.channels && ((inputs.stride == extent.channels) && ...)) {
    extent = {1, extent.pixels * extent.channels};
  }
  for (int pixel = 0; pixel < extent.pixels; ++pixel) {
    for_each_vector(Full{}, extent.channels, [&](auto part, int channel) GLOAM_LAMBDA {
      part.store(function(part.load(inputs[pixel] + channel)...), y[pixel] + channel);
    });
  }
}

template <bool Max>
HWY_NOINLINE void pool(const graph::Window window, const Plane input, int y, Pixels<float> output,
                       Extent extent) {
  const graph::Taps rows = window.y.taps_inside(y, input.height);
  const std::ptrdiff_t column_step = window.x.dilation * input.pixel_stride;
  const std::ptrdiff_t row_step = window.y.dilation * input.width * input.pixel_stride;
  for (int x = 0; x < extent.pixels; ++x) {
    const graph::Taps columns = window.x.taps_inside(x, input.width);
    const float* const corner =
        input.at(window.y.source(y, rows.first), window.x.source(x, columns.first));
    for_each_vector(Full{}, extent.channels, [&](auto part, int channel) GLOAM_LAMBDA {
      Vector result = Max ? part.load(corner + channel) : all(0);
      for (int row = 0; row < rows.count(); ++row) {
        for (int column = 0; column < columns.count(); ++column) {
          const Vector cell = part.load(corner + row * row_step + column * column_step + channel);
          result = Max ? hn::Max(cell, result) : result + cell;
        }
      }
      if (!Max) result = result / all(static_cast<float>(rows.count() * columns.count()));
      part.store(result, output[x] + channel);
    });
  }
}

}  // namespace

void run_activate(graph::Activation activation, Pixels<const float> x, Pixels<float> y,
                  Extent extent) {
  with_activation(activation, [&](auto function) GLOAM_LAMBDA { map(function, extent, y, x); });
}

void run_combine(graph::Arithmetic::Kind kind, Pixels<const float> a, Pixels<const float> b,
                 Pixels<float> y, Extent extent) {
  if (kind == graph::Arithmetic::Kind::add) {
    map([](Vector left, Vector right) GLOAM_LAMBDA { return left + right; }, extent, y, a, b);
  } else {
    map([](Vector left, Vector right) GLOAM_LAMBDA { return left * right; }, extent, y, a, b);
  }
}

void run_pool_row(const graph::Pool& op, const Plane& input, int y, Pixels<float> output,
                  Extent extent) {
  op.kind == graph::Pool::Kind::max ? pool<true>(op.window, input, y, output, extent)
                                    : pool<false>(op.window, input, y, output, extent);
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_activate);
HWY_EXPORT(run_combine);
HWY_EXPORT(run_pool_row);

void activate(graph::Activation activation, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_activate)(activation, x, y, extent);
}

void copy(Pixels<const float> x, Pixels<float> y, Extent extent) {
  activate(graph::Activation::linear, x, y, extent);
}

void combine(graph::Arithmetic::Kind kind, Pixels<const float> a, Pixels<const float> b,
             Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_combine)(kind, a, b, y, extent);
}

void pool_row(const graph::Pool& pool, const Plane& input, int y, Pixels<float> output,
              Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_pool_row)(pool, input, y, output, extent);
}

}  // namespace gloam::backends::cpu::simd
#endif
