#include "backends/cpu/simd/depthwise.h"

#include "backends/cpu/simd/enabled_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {
namespace {

/// One pixel, for any window.
template <class D>
HWY_NOINLINE void single_pixel(D d, const DepthwiseRow& row, graph::Taps taps_y, int x) {
  const graph::Window& window = row.window;
  const graph::Taps taps_x = window.x.taps_inside(x, row.input.width);
  for_each_vector(d, row.channels, [&](auto part, int channel) GLOAM_LAMBDA {
    const float* const bias = row.weights + channel * (window.area() + 1);
    auto sum = hn::LoadU(d, bias);
    for (int ty = taps_y.first; ty < taps_y.end; ++ty) {
      for (int tx = taps_x.first; tx < taps_x.end; ++tx) {
        const float* const input = row.input.at(window.y.source(row.y, ty), window.x.source(x, tx));
        const float* const weight = bias + (1 + ty * window.x.size + tx) * lanes_of<D>;
        sum = hn::MulAdd(part.load(input + channel), hn::LoadU(d, weight), sum);
      }
    }
    deliver(sum, part, row.to, x, channel);
  });
}

/// `Count` neighbouring pixels from `x` on. Each input is loaded once, and added to every pixel
/// whose window covers it. Only an `Edge` tile may reach past the sides of the image.
template <int Size, int Stride, int Count, bool Edge, class D>
HWY_NOINLINE void tile(D d, const DepthwiseRow& row, graph::Taps taps_y, int x) {
  constexpr int lanes = lanes_of<D>;
  const Plane input = row.input;
  const Destination to = row.to;
  const int left = row.window.x.source(x);
  const std::ptrdiff_t top = row.window.y.source(row.y, taps_y.first);
  const std::ptrdiff_t corner = (top * input.width + left) * input.pixel_stride;
  const std::ptrdiff_t row_step = row.window.y.dilation * input.width * input.pixel_stride;
  const int weights_per_channel = row.window.area() + 1;

  for_each_vector(d, row.channels, [&](auto part, int channel) GLOAM_LAMBDA {
    const float* weights = row.weights + channel * weights_per_channel;
    hn::Vec<D> sums[Count];
    GLOAM_UNROLL for (auto& sum : sums) sum = hn::LoadU(d, weights);
    weights += (1 + taps_y.first * Size) * lanes;

    std::ptrdiff_t start = corner + channel;
    for (int ty = taps_y.first; ty < taps_y.end; ++ty, start += row_step, weights += Size * lanes) {
      hn::Vec<D> taps[Size];
      GLOAM_UNROLL for (int tx = 0; tx < Size; ++tx) taps[tx] = hn::LoadU(d, weights + tx * lanes);
      GLOAM_UNROLL for (int column = 0; column < (Count - 1) * Stride + Size; ++column) {
        if (Edge && (left + column < 0 || left + column >= input.width)) continue;
        const auto value = part.load(input.data + (start + column * input.pixel_stride));
        GLOAM_UNROLL for (int i = 0; i < Count; ++i) {
          const int tx = column - i * Stride;
          if (tx >= 0 && tx < Size) sums[i] = hn::MulAdd(value, taps[tx], sums[i]);
        }
      }
    }
    GLOAM_UNROLL for (int i = 0; i < Count; ++i) deliver(sums[i], part, to, x + i, channel);
  });
}

/// Covers as much of the row as tiles can, and returns how much that is.
template <int Size, int Stride, class D>
HWY_INLINE int tiles(D d, const DepthwiseRow& row, graph::Taps taps_y) {
  const graph::WindowAxis& axis = row.window.x;
  if (axis.size != Size || axis.stride != Stride || axis.dilation != 1) return 0;
  int x = 0;
  for (; x + 8 <= row.width; x += 8) {
    if (axis.source(x) >= 0 && axis.source(x + 7, Size - 1) < row.input.width) {
      tile<Size, Stride, 8, false>(d, row, taps_y, x);
    } else {
      tile<Size, Stride, 8, true>(d, row, taps_y, x);
    }
  }
  for (; x + 2 <= row.width; x += 2) tile<Size, Stride, 2, true>(d, row, taps_y, x);
  return x;
}

/// `Count` neighbouring taps from (`ty`, `first_tx`) on, which share each load of the gradient.
template <int Count, class D>
HWY_NOINLINE void tap_gradients(D d, const DepthwiseGradientRow& row, int ty, int first_tx) {
  const graph::WindowAxis axis = row.window.x;
  const Pixels<const float> input{row.input.at(row.window.y.source(row.y, ty), 0),
                                  row.input.pixel_stride};
  const Pixels<const float> dy = row.dy;
  const Pixels<float> totals{row.sums[ty * axis.size + first_tx], row.sums.stride};
  const int width = row.input.width;

  for_each_vector(d, row.extent.channels, [&](auto part, int channel) GLOAM_LAMBDA {
    hn::Vec<D> sums[Count];
    GLOAM_UNROLL for (auto& sum : sums) sum = hn::Zero(d);
    for (int x = 0, left = axis.source(0, first_tx); x < row.extent.pixels;
         ++x, left += axis.stride) {
      const auto gradient = part.load(dy[x] + channel);
      const auto add = [&](int i) GLOAM_LAMBDA {
        sums[i] = hn::MulAdd(gradient, part.load(input[left + i] + channel), sums[i]);
      };
      if (HWY_LIKELY(left >= 0 && left + Count <= width)) {
        GLOAM_UNROLL for (int i = 0; i < Count; ++i) add(i);
      } else {
        GLOAM_UNROLL for (int i = 0; i < Count; ++i) {
          if (left + i >= 0 && left + i < width) add(i);
        }
      }
    }
    GLOAM_UNROLL for (int i = 0; i < Count; ++i) {
      hn::StoreU(hn::Add(hn::LoadU(d, totals[i] + channel), sums[i]), d, totals[i] + channel);
    }
  });
}

}  // namespace

void run_depthwise_row(const DepthwiseRow& row) {
  const graph::Taps taps_y = row.window.y.taps_inside(row.y, row.input.height);
  with_lanes(row.lanes, [&](auto d) GLOAM_LAMBDA {
    // At most one of these fits the window. The first two are phases of a strided one's gradient.
    int x = tiles<1, 1>(d, row, taps_y) + tiles<2, 1>(d, row, taps_y) +
            tiles<3, 1>(d, row, taps_y) + tiles<3, 2>(d, row, taps_y) +
            tiles<5, 1>(d, row, taps_y) + tiles<5, 2>(d, row, taps_y);
    for (; x < row.width; ++x) single_pixel(d, row, taps_y, x);
  });
}

void run_depthwise_gradient_row(const DepthwiseGradientRow& row) {
  const graph::Taps taps_y = row.window.y.taps_inside(row.y, row.input.height);
  const graph::WindowAxis& axis = row.window.x;
  with_lanes(row.lanes, [&](auto d) GLOAM_LAMBDA {
    for (int ty = taps_y.first; ty < taps_y.end; ++ty) {
      int tx = 0;
      if (axis.dilation == 1) {
        for (; tx + 5 <= axis.size; tx += 5) tap_gradients<5>(d, row, ty, tx);
        for (; tx + 3 <= axis.size; tx += 3) tap_gradients<3>(d, row, ty, tx);
      }
      for (; tx < axis.size; ++tx) tap_gradients<1>(d, row, ty, tx);
    }
  });
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_depthwise_row);
HWY_EXPORT(run_depthwise_gradient_row);

void depthwise_row(const DepthwiseRow& row) {
  HWY_DYNAMIC_DISPATCH(run_depthwise_row)(row);
}

void depthwise_gradient_row(const DepthwiseGradientRow& row) {
  HWY_DYNAMIC_DISPATCH(run_depthwise_gradient_row)(row);
}

}  // namespace gloam::backends::cpu::simd
#endif
