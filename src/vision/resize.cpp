#include "vision/resize.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/limits.h"

namespace gloam::vision {
namespace {

constexpr float canvas_grey = 0.5F;

/// The two source cells, as offsets in bytes, between which a cell of the input lies.
struct Tap {
  std::size_t before = 0;
  std::size_t after = 0;
  float weight = 0;  ///< Of `after`.
  bool is_canvas = false;
};

std::vector<Tap> taps_along(int source, std::size_t source_stride, int scaled, int input, Fit fit) {
  const int offset = (input - scaled) / 2;
  const float step = static_cast<float>(source - 1) / static_cast<float>(std::max(scaled - 1, 1));
  std::vector<Tap> taps(input);
  for (int i = 0; i < input; ++i) {
    const int cell = std::clamp(i - offset, 0, scaled - 1);
    const float position = static_cast<float>(cell) * step;
    // Darknet weights the last row as if there were one more, and so sometimes turns it black.
    const int before =
        cell == scaled - 1 ? source - 1 : std::min(static_cast<int>(position), source - 1);
    taps[i] = {.before = before * source_stride,
               .after = std::min(before + 1, source - 1) * source_stride,
               .weight = position - static_cast<float>(before),
               .is_canvas = fit == Fit::letterbox && cell != i - offset};
  }
  return taps;
}

/// Where red, green and blue are in a pixel.
std::array<int, 3> colour_order(PixelFormat format) {
  if (format == PixelFormat::gray) return {0, 0, 0};
  if (format == PixelFormat::bgr || format == PixelFormat::bgra) return {2, 1, 0};
  return {0, 1, 2};
}

void write_row(const ImageView& image, const Tap& row, const std::vector<Tap>& columns,
               const Layout& input, float* pixel) {
  const std::uint8_t* const above = image.pixels + row.before;
  const std::uint8_t* const below = image.pixels + row.after;
  const auto [red, green, blue] = colour_order(image.format);
  const int channels = input.shape.c;
  for (const Tap& column : columns) {
    const auto sample = [&](int byte) {
      const auto across = [&](const std::uint8_t* line) {
        const float left = line[column.before + byte];
        return left + column.weight * (static_cast<float>(line[column.after + byte]) - left);
      };
      const float top = across(above);
      return (top + row.weight * (across(below) - top)) * (1.0F / 255);
    };
    if (row.is_canvas || column.is_canvas) {
      std::fill_n(pixel, channels, canvas_grey);
    } else if (channels == 1) {
      pixel[0] = image.format == PixelFormat::gray
                     ? sample(0)
                     : 0.299F * sample(red) + 0.587F * sample(green) + 0.114F * sample(blue);
    } else {
      pixel[0] = sample(red);
      pixel[1] = sample(green);
      pixel[2] = sample(blue);
      if (channels == 4) pixel[3] = channel_count(image.format) == 4 ? sample(3) : 1;
    }
    pixel += input.w_stride;
  }
}

/// `length` times `numerator / denominator`, truncated as Darknet does, but never to nothing.
int scale(std::int64_t length, int numerator, int denominator) {
  return static_cast<int>(
      std::clamp<std::int64_t>(length * numerator / denominator, 1, limits::image_pixels));
}

}  // namespace

Framing::Framing(Fit how, const ImageView& image, const Shape& input)
    : fit(how), width(input.w), height(input.h) {
  if (fit == Fit::letterbox) {
    if (std::int64_t{input.w} * image.height < std::int64_t{input.h} * image.width) {
      height = scale(image.height, input.w, image.width);
    } else {
      width = scale(image.width, input.h, image.height);
    }
  } else if (fit == Fit::centre_crop) {
    const int shorter = std::min(image.width, image.height);
    width = scale(image.width, input.w, shorter);
    height = scale(image.height, input.w, shorter);
  }
}

/// The picture was pasted at a whole pixel, but as in Darknet the way back keeps the half.
RelativeBox Framing::to_image(RelativeBox box, const Shape& input) const {
  const float zoom_x = static_cast<float>(input.w) / static_cast<float>(width);
  const float zoom_y = static_cast<float>(input.h) / static_cast<float>(height);
  return {box.x * zoom_x + (1 - zoom_x) / 2, box.y * zoom_y + (1 - zoom_y) / 2, box.width * zoom_x,
          box.height * zoom_y};
}

void write_input(const ImageView& image, const Framing& framing, const View& input, int sample,
                 ThreadPool& pool) {
  const std::vector<Tap> rows =
      taps_along(image.height, image.row_bytes, framing.height, input.shape.h, framing.fit);
  const std::vector<Tap> columns = taps_along(image.width, channel_count(image.format),
                                              framing.width, input.shape.w, framing.fit);
  pool.parallel_for(input.shape.h, [&](int y, int) {
    write_row(image, rows[y], columns, input, input.pixel(sample, y, 0));
  });
}

}  // namespace gloam::vision
