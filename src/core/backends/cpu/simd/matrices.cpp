#include "core/backends/cpu/simd/products.h"

#include "core/backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/simd/matrices.cpp"
#include <hwy/foreach_target.h>

#include "core/backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR
constexpr int square_side = 1;

HWY_INLINE void transpose_square(Pixels<const float> from, Pixels<float> to) {
  *to.data = *from.data;
}
#else
constexpr int square_side = 4;

HWY_INLINE void transpose_square(Pixels<const float> from, Pixels<float> to) {
  const hn::FixedTag<float, 4> d;
  const auto a = hn::LoadU(d, from[0]);
  const auto b = hn::LoadU(d, from[1]);
  const auto c = hn::LoadU(d, from[2]);
  const auto e = hn::LoadU(d, from[3]);
  const auto low_ac = hn::InterleaveLower(d, a, c);
  const auto low_be = hn::InterleaveLower(d, b, e);
  const auto high_ac = hn::InterleaveUpper(d, a, c);
  const auto high_be = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, low_ac, low_be), d, to[0]);
  hn::StoreU(hn::InterleaveUpper(d, low_ac, low_be), d, to[1]);
  hn::StoreU(hn::InterleaveLower(d, high_ac, high_be), d, to[2]);
  hn::StoreU(hn::InterleaveUpper(d, high_ac, high_be), d, to[3]);
}
#endif

/// As for the planes of a colour image. The last vectors may overlap those before them.
void interleave_three(const Pixels<const float> from, float* to, int count) {
  const Full d;
  for (int next = 0; next < count; next += lanes_of<Full>) {
    const std::ptrdiff_t x = std::min(next, count - lanes_of<Full>);
    hn::StoreInterleaved3(hn::LoadU(d, from[0] + x), hn::LoadU(d, from[1] + x),
                          hn::LoadU(d, from[2] + x), d, to + 3 * x);
  }
}

/// The accumulators, a vector of each pixel and one of a filter must fit in the registers.
constexpr int dot_pixels = vector_registers >= 32 ? 6 : 3;
constexpr int dot_filters = square_side;

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE Vector sums_of_lanes(const Vector (&vectors)[dot_filters]) {
  return vectors[0];
}
#else
template <class D>
HWY_INLINE auto sum_of_blocks(D, hn::Vec<D> vector) {
  if constexpr (lanes_of<D> == 4) {
    return vector;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::LowerHalf(half, vector) + hn::UpperHalf(half, vector));
  }
}

/// A lane for each vector. That takes a third of the shuffles that they would need one by one.
HWY_INLINE auto sums_of_lanes(const Vector (&vectors)[dot_filters]) {
  const Full d;
  const auto fold = [&](Vector a, Vector b) GLOAM_LAMBDA {
    return hn::InterleaveLower(d, a, b) + hn::InterleaveUpper(d, a, b);
  };
  return sum_of_blocks(d, fold(fold(vectors[0], vectors[2]), fold(vectors[1], vectors[3])));
}
#endif

template <int Rows>
HWY_NOINLINE void dot_tile(const DotProducts& products, int pixel, int filter) {
  const Full d;
  const int count = std::min(dot_filters, products.extent.channels - filter);
  const Pixels<const float> inputs{products.inputs[pixel], products.inputs.stride};
  const float* filters[dot_filters];
  hn::Vec<Full> sums[Rows][dot_filters];
  GLOAM_UNROLL for (int f = 0; f < dot_filters; ++f) {
    filters[f] = products.filters[filter + (f < count ? f : 0)];  // spare ones repeat the first
    GLOAM_UNROLL for (int r = 0; r < Rows; ++r) sums[r][f] = hn::Zero(d);
  }

  for_each_vector(d, products.depth, [&](auto part, int k) GLOAM_LAMBDA {
    hn::Vec<Full> values[Rows];
    GLOAM_UNROLL for (int r = 0; r < Rows; ++r) values[r] = part.load(inputs[r] + k);
    GLOAM_UNROLL for (int f = 0; f < dot_filters; ++f) {
      const auto weights = part.load(filters[f] + k);
      GLOAM_UNROLL for (int r = 0; r < Rows; ++r) {
        sums[r][f] = hn::MulAdd(values[r], weights, sums[r][f]);
      }
    }
  });

  const Part<hn::CappedTag<float, dot_filters>> part(count);
  const auto bias = part.load(products.bias + filter);
  GLOAM_UNROLL for (int r = 0; r < Rows; ++r) {
    part.store(bias + sums_of_lanes(sums[r]), products.output[pixel + r] + filter);
  }
}

}  // namespace

void run_transpose(const Pixels<const float> from, const Pixels<float> to, const Extent extent) {
  if (extent.pixels == 3 && to.stride == 3 && extent.channels >= lanes_of<Full>) {
    return interleave_three(from, to.data, extent.channels);
  }
  // Squares of a cache line each way, so that each line is used up while it is at hand.
  constexpr int line = 16;
  const int rows = extent.pixels / square_side * square_side;
  const int columns = extent.channels / square_side * square_side;
  for (int top = 0; top < rows; top += line) {
    for (int left = 0; left < columns; left += line) {
      for (int y = top; y < std::min(top + line, rows); y += square_side) {
        for (int x = left; x < std::min(left + line, columns); x += square_side) {
          transpose_square({from[y] + x, from.stride}, {to[x] + y, to.stride});
        }
      }
    }
  }
  for (int y = 0; y < extent.pixels; ++y) {
    for (int x = y < rows ? columns : 0; x < extent.channels; ++x) to[x][y] = from[y][x];
  }
}

void run_dot_products(const DotProducts& products) {
  const int pixels = products.extent.pixels;
  for (int filter = 0; filter < products.extent.channels; filter += dot_filters) {
    int pixel = 0;
    for (; pixel + dot_pixels <= pixels; pixel += dot_pixels) {
      dot_tile<dot_pixels>(products, pixel, filter);
    }
    for (; pixel + 2 <= pixels; pixel += 2) dot_tile<2>(products, pixel, filter);
    if (pixel < pixels) dot_tile<1>(products, pixel, filter);
  }
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_transpose);
HWY_EXPORT(run_dot_products);

void transpose(Pixels<const float> from, Pixels<float> to, Extent extent) {
  HWY_DYNAMIC_DISPATCH(run_transpose)(from, to, extent);
}

void dot_products(const DotProducts& products) {
  HWY_DYNAMIC_DISPATCH(run_dot_products)(products);
}

}  // namespace gloam::backends::cpu::simd
#endif
