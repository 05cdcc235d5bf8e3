#pragma once

#include <cstddef>

namespace gloam::backends::cpu::simd {

/// Evenly spaced pixels, each with its channels side by side. A stride of 0 repeats one pixel.
template <class T>
struct Pixels {
  T* data = nullptr;
  std::ptrdiff_t stride = 0;

  T* operator[](std::ptrdiff_t pixel) const { return data + pixel * stride; }
};

/// One image, channels last.
struct Plane {
  const float* data = nullptr;
  int height = 0;
  int width = 0;
  std::ptrdiff_t pixel_stride = 0;

  const float* at(int y, int x) const {
    return data + (std::ptrdiff_t{y} * width + x) * pixel_stride;
  }
};

/// Where a convolution's sums go, and what happens to them while they are still in registers:
/// y = leaky(leaky(sum, slope) + residual, final_slope), where leaky(x, s) = max(x, s · x).
struct Destination {
  Pixels<float> output;
  Pixels<const float> residual;  ///< Optional; without it there is no second leaky either.
  float slope = 1;
  float final_slope = 1;
};

}  // namespace gloam::backends::cpu::simd
