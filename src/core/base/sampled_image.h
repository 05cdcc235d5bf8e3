#pragma once

#include <cstddef>
#include <cstdint>

namespace gloam {

/// An 8-bit colour with this alpha, as it looks on white.
constexpr std::uint8_t over_white(int colour, int alpha) {
  return static_cast<std::uint8_t>(255 - ((255 - colour) * alpha + 127) / 255);
}

/// ITU-R BT.601's luma.
constexpr float grey_of(float red, float green, float blue) {
  return 0.299F * red + 0.587F * green + 0.114F * blue;
}

/// The two source cells, as offsets in bytes, between which a cell of a network's input lies.
struct SampleTap {
  std::size_t before = 0;
  std::size_t after = 0;
  float weight = 0;  ///< Of `after`.
  bool is_canvas = false;
};

/// What the network gets in each channel: gain · byte + offset, or in the padding `canvas`.
struct PixelValues {
  float gains[4] = {1.0F / 255, 1.0F / 255, 1.0F / 255, 1.0F / 255};
  float offsets[4] = {};
  float canvas[4] = {0.5F, 0.5F, 0.5F, 0.5F};

  friend bool operator==(const PixelValues&, const PixelValues&) = default;
};

/// An 8-bit image, and how to sample it into a network's input. It owns nothing, and its functions
/// are constexpr so that a GPU runs the very same ones.
struct SampledImage {
  const std::uint8_t* pixels = nullptr;
  /// What is read of a row.
  std::size_t row_bytes = 0;
  /// One for each row and column of the input. Rows never go back.
  const SampleTap* rows = nullptr;
  const SampleTap* columns = nullptr;
  /// Where each colour is in a pixel. For grey, all are at 0.
  int red = 0, green = 1, blue = 2;
  bool has_fourth_sample = false;
  bool has_alpha = false;  ///< Whether that sample is alpha, and not a band.
  PixelValues values;

  /// Writes 1, 3 or 4 channels. Alpha is the fourth, or else is laid on white.
  constexpr void sample(const SampleTap& row, const SampleTap& column, int channels,
                        float* pixel) const {
    const bool lays_on_white = has_alpha && channels != 4;
    const auto mixed = [&](int byte, int channel) {
      const auto seen = [&](const std::uint8_t* source) -> float {
        return lays_on_white ? over_white(source[byte], source[3]) : source[byte];
      };
      const auto across = [&](const std::uint8_t* line) {
        const float left = seen(line + column.before);
        return left + column.weight * (seen(line + column.after) - left);
      };
      const float top = across(pixels + row.before);
      const float level = top + row.weight * (across(pixels + row.after) - top);
      return level * values.gains[channel] + values.offsets[channel];
    };
    if (row.is_canvas || column.is_canvas) {
      for (int c = 0; c < channels; ++c) pixel[c] = values.canvas[c];
    } else if (channels == 1) {
      pixel[0] =
          red == blue ? mixed(0, 0) : grey_of(mixed(red, 0), mixed(green, 0), mixed(blue, 0));
    } else {
      pixel[0] = mixed(red, 0);
      pixel[1] = mixed(green, 1);
      pixel[2] = mixed(blue, 2);
      if (channels == 4) pixel[3] = has_fourth_sample ? mixed(3, 3) : 1;
    }
  }
};

}  // namespace gloam
