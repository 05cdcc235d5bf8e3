// What all kernels share. Like every -inl.h, it is included once for each target.
#if defined(GLOAM_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GLOAM_VECTORS_INL_H
#undef GLOAM_VECTORS_INL_H
#else
#define GLOAM_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/backends/cpu/simd/pixels.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#define GLOAM_UNROLL _Pragma("GCC unroll 36")
// A lambda does not inherit the target of the function around it.
#define GLOAM_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Full = hn::ScalableTag<float>;
using Vector = hn::Vec<Full>;

HWY_INLINE Vector all(float value) {
  return hn::Set(Full{}, value);
}

template <class D>
constexpr int lanes_of = static_cast<int>(hn::MaxLanes(D{}));

constexpr int vector_registers = HWY_ARCH_ARM_A64 || lanes_of<Full> == 16 ? 32 : 16;

/// Calls `function(d)` with the tag of the vectors that Target::lanes_for chose.
template <class Function>
HWY_INLINE void with_lanes(int lanes, const Function& function) {
  if constexpr (lanes_of<Full> > 4) {
    if (lanes == 4) return function(hn::CappedTag<float, 4>{});
  }
  if constexpr (lanes_of<Full> > 8) {
    if (lanes == 8) return function(hn::CappedTag<float, 8>{});
  }
  return function(Full{});
}

/// Loads and stores the first lanes of a vector, and touches no memory after them: that may be
/// unmapped, or the part of a concatenation that another thread is writing.
template <class D>
class Part {
 public:
  using V = hn::Vec<D>;

  /// Takes the whole vector if `channels` is that many or more.
  HWY_INLINE explicit Part(int channels) : count_(std::min(channels, lanes_of<D>)) {}

#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_INLINE V load(const float* from) const {
    if (HWY_LIKELY(count_ == lanes_of<D>)) return hn::LoadU(D{}, from);
    float lanes[lanes_of<D>] = {};
    copy(from, lanes);
    return hn::LoadU(D{}, lanes);
  }

  HWY_INLINE void store(V value, float* to) const {
    if (HWY_LIKELY(count_ == lanes_of<D>)) return hn::StoreU(value, D{}, to);
    float lanes[lanes_of<D>];
    hn::StoreU(value, D{}, lanes);
    copy(lanes, to);
  }

 private:
  /// Not a call to memcpy, around which the caller would have to spill its accumulators.
  HWY_INLINE void copy(const float* from, float* to) const {
    GLOAM_UNROLL for (int i = 0; i < lanes_of<D> - 1; ++i) {
      if (i == count_) break;
      to[i] = from[i];
    }
  }

  int count_;
#else
  HWY_INLINE V load(const float* from) const { return hn::MaskedLoad(mask_, D{}, from); }
  HWY_INLINE void store(V value, float* to) const { hn::BlendedStore(value, mask_, D{}, to); }

 private:
  int count_;
  hn::Mask<D> mask_ = hn::FirstN(D{}, count_);
#endif
};

/// A Part that is known to be the whole vector.
template <class D>
struct Whole {
  HWY_INLINE hn::Vec<D> load(const float* from) const { return hn::LoadU(D{}, from); }
  HWY_INLINE void store(hn::Vec<D> value, float* to) const { hn::StoreU(value, D{}, to); }
};

/// Calls `function(part, first_channel)` for each vector of a pixel's channels.
template <class D, class Function>
HWY_INLINE void for_each_vector(D, int channels, const Function& function) {
  int first = 0;
  for (; first + lanes_of<D> <= channels; first += lanes_of<D>) function(Whole<D>{}, first);
  if (first < channels) function(Part<D>(channels - first), first);
}

/// sum + a · b. Left to choose the instruction's form, GCC moves sums about and spills some.
template <class V>
HWY_INLINE V add_in_place(V sum, V a, V b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return hn::MulAdd(a, b, sum);
#endif
}

/// Goes through some memory at an even pace.
struct Prefetcher {
  const char* next;
  std::ptrdiff_t step;

  /// In so many fetches. With no memory to fetch, it stays on `idle`, which is in the cache.
  static Prefetcher through(std::span<const float> memory, std::int64_t fetches,
                            const float* idle) {
    return {reinterpret_cast<const char*>(memory.empty() ? idle : memory.data()),
            static_cast<std::int64_t>(memory.size_bytes()) / fetches};
  }

  /// Into the second-level cache, or with a `Locality` of 3 into the first.
  template <int Fetches, int Locality = 2>
  HWY_INLINE void advance() {
    GLOAM_UNROLL for (int i = 0; i < Fetches; ++i, next += step) {
      __builtin_prefetch(next, 0, Locality);
    }
  }
};

/// For a loop that goes down the columns of one block after another, which the processor does not
/// see as a stream. A prefetch past the tensor's end does no harm.
HWY_INLINE void prefetch_next_block(Pixels<const float> x, Extent block, int pixel, int channel) {
  __builtin_prefetch(x[block.pixels + pixel] + channel, 0, 2);
}

template <class V>
HWY_INLINE V leaky(V x, float slope) {
  return hn::Max(hn::Mul(x, hn::Set(hn::DFromV<V>{}, slope)), x);
}

/// Does to a convolution's sum what the Destination says.
template <class V, class SomePart>
HWY_INLINE void deliver(V sum, const SomePart& part, const Destination& to, std::ptrdiff_t pixel,
                        int channel) {
  V value = leaky(sum, to.slope);
  if (to.residual.data) {
    value = leaky(hn::Add(value, part.load(to.residual[pixel] + channel)), to.final_slope);
  }
  part.store(value, to.output[pixel] + channel);
}

/// Calls `loop(f)`, where `f(sum, part, pixel, channel)` delivers a sum. If it `Specialises`, the
/// usual destinations get loops of their own, which do nothing that they do not need.
template <bool Specialises = true, class Loop>
HWY_INLINE void with_delivery(const Destination to, const Loop& loop) {
  if (!Specialises || to.residual.data) {
    loop([&](auto sum, const auto& part, std::ptrdiff_t pixel, int channel)
             GLOAM_LAMBDA { deliver(sum, part, to, pixel, channel); });
  } else if (to.slope == 1) {
    loop([&](auto sum, const auto& part, std::ptrdiff_t pixel, int channel)
             GLOAM_LAMBDA { part.store(sum, to.output[pixel] + channel); });
  } else {
    loop([&](auto sum, const auto& part, std::ptrdiff_t pixel, int channel)
             GLOAM_LAMBDA { part.store(leaky(sum, to.slope), to.output[pixel] + channel); });
  }
}

/// y = function(inputs...) for each element.
template <class Function, class... Inputs>
HWY_NOINLINE void map(const Function function, Extent extent, Pixels<float> y, Inputs... inputs) {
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

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
