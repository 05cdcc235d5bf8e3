#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/base/sampled_image.h"

/// From 8-bit colour to floats. A bilinear resize takes two steps: along a line of the source, and
/// between two.
namespace gloam::backends::cpu::simd {

constexpr int line_columns = 512;

template <class T>
using PerColumn = std::array<T, line_columns>;

/// Some columns of the result. Four bytes are read at each offset, even at those past the count.
struct Columns {
  alignas(64) PerColumn<std::int32_t> before{};
  PerColumn<std::int32_t> after{};
  PerColumn<float> weights{};  ///< Of `after`.
  int count = 0;
  /// Where each colour is among those bytes.
  std::array<int, 3> places{};
};

/// From 0 to 255.
struct alignas(64) MixedLine {
  std::array<PerColumn<float>, 3> colours;
};

void mix_across(const std::uint8_t* line, const Columns& columns, MixedLine& mixed);

/// Writes `count` pixels of three colours.
void mix_down(const MixedLine& top, const MixedLine& bottom, float weight,
              const PixelValues& values, int count, float* pixels);

/// Writes three planes of `count` values from 0 to 1, as far as whole vectors reach, and says how
/// far.
std::ptrdiff_t split_colours(const std::uint8_t* pixels, std::ptrdiff_t count, float* planes);

}  // namespace gloam::backends::cpu::simd
