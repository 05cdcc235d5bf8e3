#include "data/warp.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace gloam::data {
namespace {

/// Where a point lies between the centres of two pixels, along one axis.
struct Tap {
  int before = 0;
  int after = 0;
  float weight = 0;  ///< Of `after`.
  bool is_inside = false;
};

Tap tap_at(double point, int size) {
  const double centre = std::clamp(point - 0.5, 0.0, size - 1.0);
  const int before = static_cast<int>(centre);
  return {before, std::min(before + 1, size - 1), static_cast<float>(centre - before),
          point >= 0 && point <= size};
}

template <int Channels>
void fill_pixels(std::span<float> pixels, const std::array<float, 4> colour) {
  for (std::size_t i = 0; i < pixels.size(); i += Channels) {
    std::copy_n(colour.begin(), Channels, &pixels[i]);
  }
}

template <int Channels>
void warp_rotated(const Image& image, const Affine& map, const Surround& surround,
                  const Colour& colour, const Canvas& canvas) {
  const std::size_t row_bytes = image.pixels.size() / image.height;
  for (int y = 0; y < canvas.height; ++y) {
    for (int x = 0; x < canvas.width; ++x) {
      const Tap column = tap_at(map.xx * (x + 0.5) + map.xy * (y + 0.5) + map.x0, image.width);
      const Tap row = tap_at(map.yx * (x + 0.5) + map.yy * (y + 0.5) + map.y0, image.height);
      const std::span<float> pixel = canvas.row(y).subspan(x * Channels, Channels);
      if (surround && !(column.is_inside && row.is_inside)) {
        fill_pixels<Channels>(pixel, *surround);
        continue;
      }
      const auto across = [&](int line, int c) {
        const std::uint8_t* const samples = &image.pixels[line * row_bytes + c];
        const float left = samples[column.before * Channels];
        return left + column.weight * (samples[column.after * Channels] - left);
      };
      for (int c = 0; c < Channels; ++c) {
        const float top = across(row.before, c);
        pixel[c] = (top + row.weight * (across(row.after, c) - top)) / 255;
      }
    }
    recolour(canvas.row(y), Channels, colour);
  }
}

/// Two rows of bytes, mixed in 256ths so that the products fit in 16 bits.
void mix_rows(const std::uint8_t* upper, const std::uint8_t* lower, float weight,
              std::span<float> mixed) {
  const auto of_lower = static_cast<std::uint16_t>(weight * 256);
  const auto of_upper = static_cast<std::uint16_t>(256 - of_lower);
  for (std::size_t i = 0; i < mixed.size(); ++i) {
    const auto sum = static_cast<std::uint16_t>(upper[i] * of_upper + lower[i] * of_lower);
    mixed[i] = static_cast<float>(sum) * (1.0F / (256 * 255));
  }
}

/// Each pixel is worked out as one vector. So with three channels, one float more is read and
/// written than belongs to it.
template <int Channels>
void mix_columns(const float* line, std::span<const Tap> columns, float* pixels) {
  constexpr int lanes = Channels == 1 ? 1 : 4;
  for (const Tap& column : columns) {
    const float* const left = line + column.before * Channels;
    std::array<float, lanes> pixel;
    for (int c = 0; c < lanes; ++c) {
      pixel[c] = left[c] + column.weight * (left[Channels + c] - left[c]);
    }
    std::memcpy(pixels, pixel.data(), sizeof(pixel));
    pixels += Channels;
  }
}

/// Without rotation the axes separate, and all rows share their columns' taps.
template <int Channels>
void warp_upright(const Image& image, const Affine& map, const Surround& surround,
                  const Colour& colour, const Canvas& canvas) {
  std::vector<Tap> columns;
  int margin = 0;
  for (int x = 0; x < canvas.width; ++x) {
    const Tap tap = tap_at(map.xx * (x + 0.5) + map.x0, image.width);
    if (tap.is_inside || !surround) columns.push_back(tap);
    if (columns.empty()) ++margin;
  }
  std::array<float, 4> outside = surround.value_or(std::array<float, 4>{});
  recolour(std::span(outside).first(Channels), Channels, colour);
  for (int y = 0; y < canvas.height && columns.empty(); ++y) {
    fill_pixels<Channels>(canvas.row(y), outside);
  }
  if (columns.empty()) return;

  const int first = std::min(columns.front().before, columns.back().before);
  const int last = std::max(columns.front().after, columns.back().after);
  constexpr int slack = 8;
  std::vector<float> line((last + 1) * Channels + slack);
  const auto needed = std::span(line).subspan(first * Channels, (last + 1 - first) * Channels);
  std::vector<float> mixed(columns.size() * Channels + slack);
  const auto shown = std::span(mixed).first(columns.size() * Channels);
  const std::size_t row_bytes = image.pixels.size() / image.height;
  const std::uint8_t* const source = &image.pixels[first * Channels];

  for (int y = 0; y < canvas.height; ++y) {
    const Tap row = tap_at(map.yy * (y + 0.5) + map.y0, image.height);
    const std::span<float> out = canvas.row(y);
    if (surround && !row.is_inside) {
      fill_pixels<Channels>(out, outside);
      continue;
    }
    mix_rows(source + row.before * row_bytes, source + row.after * row_bytes, row.weight, needed);
    mix_columns<Channels>(line.data(), columns, mixed.data());
    recolour(shown, Channels, colour);
    fill_pixels<Channels>(out.first(margin * Channels), outside);
    std::ranges::copy(shown, out.begin() + margin * Channels);
    fill_pixels<Channels>(out.subspan(margin * Channels + shown.size()), outside);
  }
}

template <int Channels>
constexpr std::array warps{warp_upright<Channels>, warp_rotated<Channels>};

}  // namespace

void warp(const Image& image, const Affine& to_image, const Surround& surround,
          const Colour& colour, const Canvas& canvas) {
  const auto& in_colour = canvas.channels == 3 ? warps<3> : warps<4>;
  const auto& suited = canvas.channels == 1 ? warps<1> : in_colour;
  suited[to_image.xy != 0 || to_image.yx != 0](image, to_image, surround, colour, canvas);
}

}  // namespace gloam::data
