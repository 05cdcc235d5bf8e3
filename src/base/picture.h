#pragma once

#include <cstddef>
#include <cstdint>

namespace gloam {

/// The two source cells, as offsets in bytes, between which a cell of a network's input lies.
struct PictureTap {
  std::size_t before = 0;
  std::size_t after = 0;
  float weight = 0;  ///< Of `after`.
  bool is_canvas = false;
};

/// An 8-bit image, and how to sample it into a network's input. It owns nothing, and its functions
/// are constexpr so that a GPU runs the very same ones.
struct Picture {
  const std::uint8_t* pixels = nullptr;
  /// What is read of a row.
  std::size_t row_bytes = 0;
  /// One for each row and column of the input. Rows never go back.
  const PictureTap* rows = nullptr;
  const PictureTap* columns = nullptr;
  /// Where each colour is in a pixel. For grey, all are at 0.
  int red = 0, green = 1, blue = 2;
  bool has_alpha = false;

  /// Writes 1, 3 or 4 channels, from 0 to 1.
  constexpr void sample(const PictureTap& row, const PictureTap& column, int channels,
                        float* pixel) const {
    const auto mixed = [&](int byte) {
      const auto across = [&](const std::uint8_t* line) {
        const float left = line[column.before + byte];
        return left + column.weight * (static_cast<float>(line[column.after + byte]) - left);
      };
      const float top = across(pixels + row.before);
      return (top + row.weight * (across(pixels + row.after) - top)) * (1.0F / 255);
    };
    if (row.is_canvas || column.is_canvas) {
      constexpr float canvas_grey = 0.5F;
      for (int c = 0; c < channels; ++c) pixel[c] = canvas_grey;
    } else if (channels == 1) {
      pixel[0] = red == blue ? mixed(0)
                             : 0.299F * mixed(red) + 0.587F * mixed(green) + 0.114F * mixed(blue);
    } else {
      pixel[0] = mixed(red);
      pixel[1] = mixed(green);
      pixel[2] = mixed(blue);
      if (channels == 4) pixel[3] = has_alpha ? mixed(3) : 1;
    }
  }
};

}  // namespace gloam
