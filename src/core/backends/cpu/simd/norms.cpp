#include "core/backends/cpu/simd/pixelwise.h"

#include "core/backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/simd/norms.cpp"
#include <hwy/foreach_target.h>

#include "core/backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {
namespace {

using V = Vector;
using Repeated = Pixels<const float>;

HWY_INLINE V through_leaky(V dy, V u, float slope) {
  return hn::IfThenElse(u > all(0), dy, all(slope) * dy);
}

}  // namespace

void run_normalize(const Norm& norm, Pixels<const float> x, Pixels<float> y, Extent extent) {
  const auto formula = [slope = norm.slope](V v, V gain, V centre, V shift) GLOAM_LAMBDA {
    return leaky(hn::MulAdd(gain, v - centre, shift), slope);
  };
  map(formula, extent, y, x, Repeated{norm.gain}, Repeated{norm.centre}, Repeated{norm.shift});
}

void run_add_norm_sums(const Norm& norm, const Pixels<const float> dy, const Pixels<const float> x,
                       const Extent extent, float* products, float* sums) {
  for_each_vector(Full{}, extent.channels, [&](auto part, int c) GLOAM_LAMBDA {
    const V gain = part.load(norm.gain + c);
    const V centre = part.load(norm.centre + c);
    const V shift = part.load(norm.shift + c);
    V product = all(0);
    V sum = all(0);
    for (int pixel = 0; pixel < extent.pixels; ++pixel) {
      prefetch_next_block(x, extent, pixel, c);
      prefetch_next_block(dy, extent, pixel, c);
      const V deviation = part.load(x[pixel] + c) - centre;
      const V u = hn::MulAdd(gain, deviation, shift);
      const V g = through_leaky(part.load(dy[pixel] + c), u, norm.slope);
      product = hn::MulAdd(g, deviation, product);
      sum += g;
    }
    part.store(part.load(products + c) + product, products + c);
    part.store(part.load(sums + c) + sum, sums + c);
  });
}

void run_norm_gradient(const Norm& norm, const float* tilts, const float* offsets,
                       Pixels<const float> dy, Pixels<const float> x, Pixels<float> dx,
                       Extent extent) {
  const auto formula = [slope = norm.slope](V gradient, V input, V gain, V centre, V shift, V tilt,
                                            V offset) GLOAM_LAMBDA {
    const V deviation = input - centre;
    const V g = through_leaky(gradient, hn::MulAdd(gain, deviation, shift), slope);
    return hn::MulAdd(gain, g, hn::MulAdd(deviation, tilt, offset));
  };
  map(formula, extent, dx, dy, x, Repeated{norm.gain}, Repeated{norm.centre}, Repeated{norm.shift},
      Repeated{tilts}, Repeated{offsets});
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_normalize);
HWY_EXPORT(run_add_norm_sums);
HWY_EXPORT(run_norm_gradient);

void normalize(const Norm& norm, Pixels<const float> x, Pixels<float> y, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_normalize)(norm, x, y, extent);
}

void add_norm_sums(const Norm& norm, Pixels<const float> dy, Pixels<const float> x, Extent extent,
                   float* products, float* sums) {
  HWY_DYNAMIC_DISPATCH(run_add_norm_sums)(norm, dy, x, extent, products, sums);
}

void norm_gradient(const Norm& norm, const float* tilt, const float* offset, Pixels<const float> dy,
                   Pixels<const float> x, Pixels<float> dx, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_norm_gradient)(norm, tilt, offset, dy, x, dx, extent);
}

}  // namespace gloam::backends::cpu::simd
#endif
