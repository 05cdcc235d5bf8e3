#include "core/backends/cpu/simd/pixelwise.h"

#include <cmath>

#include "core/backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/simd/pixelwise.cpp"
#include <hwy/foreach_target.h>

#include "core/backends/cpu/simd/activation-inl.h"
#include "core/backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {

using V = Vector;

void run_activate(graph::Activation activation, Pixels<const float> x, Pixels<float> y,
                  Extent extent) {
  with_activation(activation, [&](auto function) GLOAM_LAMBDA { map(function, extent, y, x); });
}

void run_activate_and_add(graph::Activation activation, Pixels<const float> x,
                          Pixels<const float> residual, Pixels<float> y, Extent extent) {
  with_activation(activation, [&](auto function) GLOAM_LAMBDA {
    map([=](V v, V other) GLOAM_LAMBDA { return function(v) + other; }, extent, y, x, residual);
  });
}

void run_combine(graph::Arithmetic::Kind kind, Pixels<const float> a, Pixels<const float> b,
                 Pixels<float> y, Extent extent) {
  if (kind == graph::Arithmetic::Kind::add) {
    map([](V left, V right) GLOAM_LAMBDA { return left + right; }, extent, y, a, b);
  } else {
    map([](V left, V right) GLOAM_LAMBDA { return left * right; }, extent, y, a, b);
  }
}

void run_affine(float scale, float offset, Pixels<const float> x, Pixels<float> y, Extent extent) {
  map([=](V v) GLOAM_LAMBDA { return hn::MulAdd(all(scale), v, all(offset)); }, extent, y, x);
}

void run_blend(float a_scale, Pixels<const float> a, float b_scale, Pixels<const float> b,
               Pixels<float> y, Extent extent) {
  const auto formula = [=](V left, V right) GLOAM_LAMBDA {
    return hn::MulAdd(all(a_scale), left, all(b_scale) * right);
  };
  map(formula, extent, y, a, b);
}

void run_power(float exponent, Pixels<const float> x, Pixels<float> y, Extent extent) {
  if (exponent == 2) return map([](V v) GLOAM_LAMBDA { return v * v; }, extent, y, x);
  if (exponent == 1) return copy(x, y, extent);
  if (exponent == -1) return map([](V v) GLOAM_LAMBDA { return all(1) / v; }, extent, y, x);
  if (exponent == 0.5F) return map([](V v) GLOAM_LAMBDA { return hn::Sqrt(v); }, extent, y, x);
  if (exponent == -0.5F) {
    return map([](V v) GLOAM_LAMBDA { return all(1) / hn::Sqrt(v); }, extent, y, x);
  }
  for (int pixel = 0; pixel < extent.pixels; ++pixel) {
    for (int c = 0; c < extent.channels; ++c) y[pixel][c] = std::pow(x[pixel][c], exponent);
  }
}

void run_exponential(float rate, float centre, Pixels<const float> x, Pixels<float> y,
                     Extent extent) {
  map([=](V v) GLOAM_LAMBDA { return bounded_exp(all(rate) * (v - all(centre))); }, extent, y, x);
}

void run_softmax(float rate, Pixels<const float> x, Pixels<float> y, Extent extent) {
  const Full d;
  for (int pixel = 0; pixel < extent.pixels; ++pixel) {
    const float* const logits = x[pixel];
    float* const shares = y[pixel];
    // The lanes past the end get a value that changes nothing.
    const auto or_else = [&](V value, int c, V neutral) GLOAM_LAMBDA {
      return HWY_LIKELY(c + lanes_of<Full> <= extent.channels)
                 ? value
                 : hn::IfThenElse(hn::FirstN(d, extent.channels - c), value, neutral);
    };
    V largest = all(logits[0]);
    for_each_vector(d, extent.channels, [&](auto part, int c) GLOAM_LAMBDA {
      largest = hn::Max(largest, or_else(part.load(logits + c), c, largest));
    });
    largest = hn::MaxOfLanes(d, largest);
    V total = all(0);
    for_each_vector(d, extent.channels, [&](auto part, int c) GLOAM_LAMBDA {
      const V power = bounded_exp(all(rate) * (part.load(logits + c) - largest));
      total += or_else(power, c, all(0));
      part.store(power, shares + c);
    });
    const V inverse = all(1) / hn::SumOfLanes(d, total);
    for_each_vector(d, extent.channels, [&](auto part, int c) GLOAM_LAMBDA {
      part.store(part.load(shares + c) * inverse, shares + c);
    });
  }
}

void run_drop_out(float probability, graph::Noise noise, std::uint32_t first_draw,
                  Pixels<const float> x, Pixels<float> y, Extent extent) {
  // The compiler vectorises this where the target multiplies 64-bit lanes.
  HWY_ALIGN float draws[block_floats];
  for (int i = 0; i < extent.pixels * extent.channels; ++i) draws[i] = noise.draw(first_draw + i);

  const float gain = 1 / (1 - probability);
  const auto formula = [=](V v, V draw) GLOAM_LAMBDA {
    return hn::IfThenZeroElse(draw < all(probability), all(gain) * v);
  };
  map(formula, extent, y, x, Pixels<const float>{draws, extent.channels});
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_activate);
HWY_EXPORT(run_activate_and_add);
HWY_EXPORT(run_combine);
HWY_EXPORT(run_affine);
HWY_EXPORT(run_blend);
HWY_EXPORT(run_power);
HWY_EXPORT(run_exponential);
HWY_EXPORT(run_softmax);
HWY_EXPORT(run_drop_out);

void copy(Pixels<const float> x, Pixels<float> y, Extent extent) {
  activate(graph::Activation::linear, x, y, extent);
}

void activate(graph::Activation activation, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_activate)(activation, x, y, extent);
}

void activate_and_add(graph::Activation activation, Pixels<const float> x,
                      Pixels<const float> residual, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_activate_and_add)(activation, x, residual, y, extent);
}

void combine(graph::Arithmetic::Kind kind, Pixels<const float> a, Pixels<const float> b,
             Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_combine)(kind, a, b, y, extent);
}

void affine(float scale, float offset, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_affine)(scale, offset, x, y, extent);
}

void blend(float a_scale, Pixels<const float> a, float b_scale, Pixels<const float> b,
           Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_blend)(a_scale, a, b_scale, b, y, extent);
}

void power(float exponent, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_power)(exponent, x, y, extent);
}

void exponential(float rate, float centre, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_exponential)(rate, centre, x, y, extent);
}

void softmax(float rate, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_softmax)(rate, x, y, extent);
}

void drop_out(float probability, graph::Noise noise, std::uint32_t first_draw,
              Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_drop_out)(probability, noise, first_draw, x, y, extent);
}

}  // namespace gloam::backends::cpu::simd
#endif
