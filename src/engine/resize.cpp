#include "engine/resize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/backends/cpu/resize.h"
#include "core/backends/cpu/simd/lines.h"
#include "core/backends/cpu/work.h"
#include "core/base/error.h"
#include "core/base/image.h"
#include "core/base/limits.h"
#include "model/model_spec.h"

namespace gloam::engine {
namespace {

std::vector<SampleTap> taps_along(int source, std::size_t source_stride, int scaled, int input,
                                  const Framing& framing) {
  const int offset = framing.offset(scaled, input);
  const float step = static_cast<float>(source - 1) / static_cast<float>(std::max(scaled - 1, 1));
  std::vector<SampleTap> taps(input);
  for (int i = 0; i < input; ++i) {
    const int cell = std::clamp(i - offset, 0, scaled - 1);
    const float position =
        framing.rules.aligns_edges
            ? static_cast<float>(std::max((cell + 0.5) * source / scaled - 0.5, 0.0))
            : static_cast<float>(cell) * step;
    // Darknet weights the last row as if there were one more, and so sometimes turns it black.
    const int before = cell == scaled - 1 && !framing.rules.aligns_edges
                           ? source - 1
                           : std::min(static_cast<int>(position), source - 1);
    taps[i] = {.before = before * source_stride,
               .after = std::min(before + 1, source - 1) * source_stride,
               .weight = position - static_cast<float>(before),
               .is_canvas = framing.fit == Fit::letterbox && cell != i - offset};
  }
  return taps;
}

/// Where the scaled image starts, in fractions of the input.
float start_of(const Framing& framing, int scaled, int input) {
  // The image was pasted at a whole pixel, but Darknet's way back keeps the half.
  const bool is_exact = framing.rules.aligns_edges || framing.rules.is_at_top_left;
  const float pixels = is_exact ? static_cast<float>(framing.offset(scaled, input))
                                : static_cast<float>(input - scaled) / 2;
  return pixels / static_cast<float>(input);
}

/// A planar copy with another number of channels.
Buffer with_channels(const ConstView& image, const Shape& shape) {
  const int channels = image.shape.c;
  if (!are_image_channels(channels) || !are_image_channels(shape.c)) {
    fail("an image of {} channels cannot be turned into one of {}", channels, shape.c);
  }
  Buffer values(shape.size());
  const View to{Layout::planar(shape), values.data()};
  for_each_index(shape, [&](int, int c, int y, int x) {
    // A fourth channel that is given up is alpha, so the colours are laid on white.
    const auto colour = [&](int band) {
      const float stored = image(0, channels == 1 ? 0 : band, y, x);
      return channels == 4 ? std::lerp(1.0F, stored, image(0, 3, y, x)) : stored;
    };
    if (shape.c == 1) {
      to(0, c, y, x) = grey_of(colour(0), colour(1), colour(2));
    } else {
      to(0, c, y, x) = c < 3 ? colour(c) : 1;
    }
  });
  return values;
}

}  // namespace

Framing::Framing(Fit how, const ImageView& image, const Shape& input, const InputRules& given)
    : fit(how), rules(given), width(input.w), height(input.h) {
  const bool rounds = rules.aligns_edges && !rules.is_at_top_left;
  const auto scale = [&](std::int64_t length, std::int64_t numerator, std::int64_t denominator) {
    const std::int64_t scaled = (length * numerator + (rounds ? denominator / 2 : 0)) / denominator;
    return static_cast<int>(std::clamp<std::int64_t>(scaled, 1, limits::image_pixels));
  };
  if (fit == Fit::letterbox) {
    if (std::int64_t{input.w} * image.height < std::int64_t{input.h} * image.width) {
      height = scale(image.height, input.w, image.width);
    } else {
      width = scale(image.width, input.h, image.height);
    }
  } else if (fit == Fit::centre_crop) {
    const int shorter = std::min(image.width, image.height);
    const std::int64_t side = std::lround(input.w / double{rules.crop_fraction});
    width = scale(image.width, side, shorter);
    height = scale(image.height, side, shorter);
  }
}

RelativeBox Framing::to_image(RelativeBox box, const Shape& input) const {
  const float zoom_x = static_cast<float>(input.w) / static_cast<float>(width);
  const float zoom_y = static_cast<float>(input.h) / static_cast<float>(height);
  return {(box.x - start_of(*this, width, input.w)) * zoom_x,
          (box.y - start_of(*this, height, input.h)) * zoom_y, box.width * zoom_x,
          box.height * zoom_y};
}

RelativeBox Framing::to_input(RelativeBox box, const Shape& input) const {
  const float across = static_cast<float>(width) / static_cast<float>(input.w);
  const float down = static_cast<float>(height) / static_cast<float>(input.h);
  return {box.x * across + start_of(*this, width, input.w),
          box.y * down + start_of(*this, height, input.h), box.width * across, box.height * down};
}

Sampling::Sampling(const ImageView& image, const Framing& framing, const Shape& input)
    : image_(image),
      swaps_colours_(framing.rules.is_bgr !=
                     (image.format == PixelFormat::bgr || image.format == PixelFormat::bgra)),
      values_(framing.rules.values),
      rows_(taps_along(image.height, image.row_bytes, framing.height, input.h, framing)),
      columns_(
          taps_along(image.width, channel_count(image.format), framing.width, input.w, framing)) {}

void Sampling::mirror() {
  std::ranges::reverse(columns_);
}

SampledImage Sampling::sampled_image() const {
  const int channels = channel_count(image_.format);
  SampledImage source{.pixels = image_.pixels,
                      .row_bytes = static_cast<std::size_t>(image_.width) * channels,
                      .rows = rows_.data(),
                      .columns = columns_.data(),
                      .has_fourth_sample = channels == 4,
                      .has_alpha = has_alpha(image_.format),
                      .values = values_};
  if (image_.format == PixelFormat::gray) source.green = source.blue = 0;
  if (swaps_colours_) std::swap(source.red, source.blue);
  return source;
}

void write_input(const ImageView& image, const Framing& framing, const View& input, int sample,
                 ThreadPool& pool) {
  backends::cpu::write_image(Sampling(image, framing, input.shape).sampled_image(), input, sample,
                             pool);
}

void bytes_to_planes(const std::uint8_t* bytes, const View& planes) {
  const std::ptrdiff_t pixels = planes.shape.pixels();
  const int channels = planes.shape.c;
  const std::ptrdiff_t done =
      channels == 3 ? backends::cpu::simd::split_colours(bytes, pixels, planes.data) : 0;
  for (int c = 0; c < channels; ++c) {
    for (std::ptrdiff_t i = done; i < pixels; ++i) {
      planes.data[c * pixels + i] = static_cast<float>(bytes[i * channels + c]) / 255;
    }
  }
}

void resize_floats(const ConstView& image, Fit fit, const View& to, ThreadPool& pool,
                   const InputRules& rules) {
  const Shape& from = image.shape;
  if (from.c != to.shape.c) {
    const Shape converted = Shape::checked(1, to.shape.c, from.h, from.w);
    const Buffer values = with_channels(image, converted);
    return resize_floats({Layout::planar(converted), values.data()}, fit, to, pool, rules);
  }
  const Framing framing(fit, {.width = from.w, .height = from.h}, to.shape, rules);
  const bool is_plain = rules.has_plain_colours();
  const auto rows = taps_along(from.h, image.h_stride, framing.height, to.shape.h, framing);
  const auto columns = taps_along(from.w, image.w_stride, framing.width, to.shape.w, framing);
  const auto write_row = [&](int y) {
    const SampleTap row = rows[y];
    for (int c = 0; c < from.c; ++c) {
      const float* const plane = &image(0, rules.is_bgr && c < 3 ? 2 - c : c, 0, 0);
      const int band = std::min(c, 3);
      const float gain = is_plain ? 1 : 255 * rules.values.gains[band];
      float* cell = &to(0, c, y, 0);
      for (const SampleTap& column : columns) {
        const auto across = [&](const float* line) {
          return line[column.before] + column.weight * (line[column.after] - line[column.before]);
        };
        const float top = across(plane + row.before);
        const float level = top + row.weight * (across(plane + row.after) - top);
        *cell = row.is_canvas || column.is_canvas ? rules.values.canvas[band]
                                                  : level * gain + rules.values.offsets[band];
        cell += to.w_stride;
      }
    }
  };
  backends::cpu::for_each_item(pool, to.shape.h, to.shape.size(),
                               [&](int y, int) { write_row(y); });
}

}  // namespace gloam::engine
