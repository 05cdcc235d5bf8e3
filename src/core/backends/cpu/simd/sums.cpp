#include "core/backends/cpu/simd/pixelwise.h"

#include "core/backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/simd/sums.cpp"
#include <hwy/foreach_target.h>

#include "core/backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {
namespace {

using V = Vector;

/// Folds `sum = add(sum, pixel)` over the pixels, in four chains that hide each other's latency.
template <class Add>
HWY_INLINE V sum_over(int pixels, const Add& add) {
  V sums[4];
  GLOAM_UNROLL for (V& sum : sums) sum = all(0);
  int pixel = 0;
  for (; pixel + 4 <= pixels; pixel += 4) {
    GLOAM_UNROLL for (int i = 0; i < 4; ++i) sums[i] = add(sums[i], pixel + i);
  }
  for (; pixel < pixels; ++pixel) sums[0] = add(sums[0], pixel);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

void run_add_sums(const Pixels<const float> x, const Extent extent, float* sums) {
  for_each_vector(Full{}, extent.channels, [&](auto part, int c) GLOAM_LAMBDA {
    const V block = sum_over(extent.pixels, [&](V sum, int pixel) GLOAM_LAMBDA {
      prefetch_next_block(x, extent, pixel, c);
      return sum + part.load(x[pixel] + c);
    });
    part.store(part.load(sums + c) + block, sums + c);
  });
}

void run_add_moments(const Pixels<const float> x, const float* pivot, const Extent extent, int seen,
                     float* means, float* squares) {
  const auto count = static_cast<float>(extent.pixels);
  const float fraction = count / static_cast<float>(seen + extent.pixels);
  const V inverse_count = all(1 / count);
  const V share = all(fraction);
  const V weight = all(fraction * static_cast<float>(seen));

  for_each_vector(Full{}, extent.channels, [&](auto part, int c) GLOAM_LAMBDA {
    const V origin = part.load(pivot + c);
    const auto value = [&](int pixel) GLOAM_LAMBDA { return part.load(x[pixel] + c) - origin; };
    const V mean = inverse_count * sum_over(extent.pixels, [&](V sum, int pixel) GLOAM_LAMBDA {
                     return sum + value(pixel);
                   });
    const V own = sum_over(extent.pixels, [&](V sum, int pixel) GLOAM_LAMBDA {
      prefetch_next_block(x, extent, pixel, c);
      const V deviation = value(pixel) - mean;
      return hn::MulAdd(deviation, deviation, sum);
    });
    const V earlier = part.load(means + c);
    const V gap = mean - earlier;
    part.store(hn::MulAdd(gap, share, earlier), means + c);
    part.store(part.load(squares + c) + hn::MulAdd(gap * weight, gap, own), squares + c);
  });
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_add_sums);
HWY_EXPORT(run_add_moments);

void add_sums(Pixels<const float> x, Extent extent, float* sums) {
  HWY_DYNAMIC_DISPATCH(run_add_sums)(x, extent, sums);
}

void add_moments(Pixels<const float> x, const float* pivot, Extent extent, int seen, float* means,
                 float* squares) {
  HWY_DYNAMIC_DISPATCH(run_add_moments)(x, pivot, extent, seen, means, squares);
}

}  // namespace gloam::backends::cpu::simd
#endif
