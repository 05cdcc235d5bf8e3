#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gloam {

/// The order of a pixel's 8-bit samples. OpenCV's colour images are `bgr`. A network of 1 or 3
/// channels sees an image with alpha as it looks when it is laid on white. In `four_bands`, such as
/// RGB and infrared, the fourth sample is not alpha, and only a network of 4 channels takes it.
enum class PixelFormat { gray, rgb, bgr, rgba, bgra, four_bands };

constexpr int channel_count(PixelFormat format) {
  if (format == PixelFormat::gray) return 1;
  return format == PixelFormat::rgb || format == PixelFormat::bgr ? 3 : 4;
}

/// Pixels that someone else owns, such as a camera frame. Rows run from top to bottom.
struct ImageView {
  const std::uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  PixelFormat format = PixelFormat::rgb;
  /// From the start of one row to the start of the next; 0 if there is no gap between rows.
  std::size_t row_bytes = 0;
};

/// An image that owns its pixels, with no gap between rows.
struct Image {
  std::vector<std::uint8_t> pixels;
  int width = 0;
  int height = 0;
  PixelFormat format = PixelFormat::rgb;

  // NOLINTNEXTLINE(google-explicit-constructor): converts as std::string does to a view.
  operator ImageView() const { return {pixels.data(), width, height, format}; }
};

}  // namespace gloam
