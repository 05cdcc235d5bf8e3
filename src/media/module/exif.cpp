#include "media/module/exif.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "media/module/integers.h"
#include "media/module/raster.h"

namespace gloam::media {
namespace {

/// EXIF data is a TIFF file: a byte order, the offset of a directory, and there a count of entries,
/// each with a tag, a type, a count and a value. The result is from 1 to 8 if it is valid.
std::uint64_t orientation_of(std::string_view exif) {
  constexpr unsigned orientation_tag = 0x0112;
  constexpr unsigned entry_bytes = 12;
  if (exif.starts_with(exif_prefix)) exif.remove_prefix(exif_prefix.size());
  const Integers tiff{.bytes = exif, .big_endian = exif.starts_with("MM")};
  const std::uint64_t directory = tiff.at(4, 4);
  for (std::uint64_t i = 0; i < tiff.at(directory, 2); ++i) {
    const std::uint64_t entry = directory + 2 + i * entry_bytes;
    if (tiff.at(entry, 2) == orientation_tag) return tiff.at(entry + 8, 2);
  }
  return 1;
}

/// The mirrors apply after the transposition.
struct Turn {
  bool transpose = false;
  bool left_to_right = false;
  bool top_to_bottom = false;
};

Image turned(const Image& image, Turn turn) {
  Image result = turn.transpose ? blank_image(image.height, image.width, image.format)
                                : blank_image(image.width, image.height, image.format);
  const std::size_t channels = channel_count(image.format);
  std::size_t x_step = channels;
  std::size_t y_step = channels * image.width;
  if (turn.transpose) std::swap(x_step, y_step);
  // A strip reads from few enough rows that they stay in the cache.
  const int strip = turn.transpose ? 64 : result.width;
  for (int left = 0; left < result.width; left += strip) {
    const int right = std::min(left + strip, result.width);
    for (int y = 0; y < result.height; ++y) {
      const std::uint8_t* const line =
          &image.pixels[(turn.top_to_bottom ? result.height - 1 - y : y) * y_step];
      std::uint8_t* to = &result.pixels[y * channels * result.width + left * channels];
      for (int x = left; x < right; ++x, to += channels) {
        const std::uint8_t* const from =
            line + (turn.left_to_right ? result.width - 1 - x : x) * x_step;
        for (std::size_t c = 0; c < channels; ++c) to[c] = from[c];
      }
    }
  }
  return result;
}

}  // namespace

Image upright(Image image, std::string_view exif) {
  switch (orientation_of(exif)) {
    case 2: return turned(image, {.left_to_right = true});
    case 3: return turned(image, {.left_to_right = true, .top_to_bottom = true});
    case 4: return turned(image, {.top_to_bottom = true});
    case 5: return turned(image, {.transpose = true});
    case 6: return turned(image, {.transpose = true, .left_to_right = true});
    case 7: return turned(image, {.transpose = true, .left_to_right = true, .top_to_bottom = true});
    case 8: return turned(image, {.transpose = true, .top_to_bottom = true});
    default: return image;
  }
}

ImageHeader upright_header(std::int64_t width, std::int64_t height, std::string_view exif) {
  check_area(width, height);
  const std::uint64_t orientation = orientation_of(exif);
  if (orientation >= 5 && orientation <= 8) std::swap(width, height);
  return {static_cast<int>(width), static_cast<int>(height), orientation >= 2 && orientation <= 8};
}

std::string_view exif_of_webp(std::string_view bytes) {
  // After the file's header, each chunk is a name, a size, and data padded to an even length.
  for (std::uint64_t chunk = 12; chunk + 8 <= bytes.size();) {
    const std::uint64_t size = Integers{bytes}.at(chunk + 4, 4);
    if (bytes.substr(chunk, 4) == "EXIF") return bytes.substr(chunk + 8, size);
    chunk += 8 + size + size % 2;
  }
  return {};
}

}  // namespace gloam::media
