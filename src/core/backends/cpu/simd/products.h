#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/backends/cpu/simd/pixels.h"
#include "core/graph/forward_ops.h"

namespace gloam::backends::cpu::simd {

/// A number of pixels that every register tile divides.
constexpr int gemm_pixel_multiple = 24;

/// The usual panel, in vectors, for this many registers.
constexpr int gemm_usual_panel(int registers) {
  return registers >= 32 ? 4 : 2;
}

/// The widest whose tile fits in them. It takes in a vector that would be a slow panel by itself.
constexpr int gemm_widest_panel(int registers) {
  return registers >= 32 ? 4 : 3;
}

/// The pixels in a register tile. The accumulators, one row of weights and one broadcast input
/// must fit in the vector registers, and a pointer for each pixel in the general ones.
constexpr int gemm_tile_pixels(int registers, int vectors) {
  return std::min((registers - vectors - 1) / vectors / 2 * 2, 8);
}

/// The left side of a product: one row for each output pixel, gathered from an image where it lies.
/// A pixel's row is `run_length` floats, `run_step` apart, at each of `run_offsets` from the corner
/// of its patch.
struct Patches {
  const float* row_start = nullptr;  ///< The corner of the patch in column 0 of the first row.
  int first_column = 0;
  int columns = 0;
  std::ptrdiff_t column_step = 0;
  std::ptrdiff_t row_step = 0;
  std::span<const std::ptrdiff_t> run_offsets;
  int run_length = 0;
  std::ptrdiff_t run_step = 1;
};

/// What later work needs, such as the next product's weights. It is fetched into the cache during
/// this product.
using Upcoming = std::array<std::span<const float>, 2>;

/// to[pixel][channel] = initial[pixel][channel] + Σ patch[pixel][k] · weights[k][channel]
struct Gemm {
  int pixels = 0;
  Patches patches;
  /// [k][width], where the width is `channels` rounded up to whole vectors of `lanes`.
  const float* weights = nullptr;
  /// From one k to the next, if that is not the width. It must be given if `run_step` is not 1.
  std::ptrdiff_t weights_stride = 0;
  int channels = 0;
  int lanes = 0;
  /// Whether each filter has two lanes, for an even and an odd k, so that few filters fill their
  /// vectors. A run of odd length then ends with zero weights, and `initial` must be a bias.
  bool is_paired = false;
  /// A bias (with stride 0), or the sums over earlier runs. Zero if absent.
  Pixels<const float> initial;
  Destination to;
  Upcoming upcoming;
};

void gemm(const Gemm& product);

/// Loops over matrices that are not packed.

/// to[channel][pixel] = from[pixel][channel]
void transpose(Pixels<const float> from, Pixels<float> to, Extent extent);

/// output[pixel][channel] = bias[channel] + Σ inputs[pixel][k] · filters[channel][k]
struct DotProducts {
  Pixels<const float> inputs;
  Pixels<const float> filters;
  int depth = 0;
  const float* bias = nullptr;
  Pixels<float> output;
  Extent extent;
};

void dot_products(const DotProducts& products);

/// The most output rows that share the loads of their inputs.
constexpr int depthwise_tile_rows = 4;

/// Some output rows of a convolution that has a filter for each channel.
struct DepthwiseRows {
  Plane input;
  graph::Window window;
  int y = 0;
  int count = 0;
  int width = 0;
  int channels = 0;
  int lanes = 0;
  /// For each vector of channels: the bias, and then each tap's weights.
  const float* weights = nullptr;
  Destination to;  ///< The pixels run on from one row into the next.
};

void depthwise_rows(const DepthwiseRows& rows);

/// What one output row adds to the gradient of such filters.
struct DepthwiseGradientRow {
  Plane input;
  graph::Window window;
  int y = 0;
  Pixels<const float> dy;
  Extent extent;
  int lanes = 0;
  /// For each tap, the channels rounded up to whole vectors.
  Pixels<float> sums;
};

void depthwise_gradient_row(const DepthwiseGradientRow& row);

/// Products of values that are all ±1, as one bit each.

using Word = std::uint32_t;
constexpr int word_bits = 32;

/// Sets a bit for each positive channel, and clears the rest of each pixel's last word.
void pack_signs(Pixels<const float> x, Extent extent, Word* words);

/// A patch has a multiple of this many words.
constexpr int word_group = 8;

/// Replaces every second word by its xor with the one before. That is the first step of adding two
/// differences, and this way it is taken once for a patch or a filter and not for each product.
inline void pair_up(Pixels<Word> words, int count) {
  for (int word = 0; word < count; word += 2) *words[word + 1] ^= *words[word];
}

/// y[pixel][filter] = base[filter] + step[filter] · the bits in which patch and filter differ.
/// The words of both are paired up.
struct BitProduct {
  Pixels<const Word> patches;  ///< The stride is the number of words.
  /// [vector of filters][word][lane]. These three have whole vectors.
  const Word* filters = nullptr;
  const float* base = nullptr;
  const float* step = nullptr;
  Pixels<float> y;
  Extent extent;
};

void multiply_bits(const BitProduct& product);

}  // namespace gloam::backends::cpu::simd
