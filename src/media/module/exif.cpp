#include "media/module/exif.h"

#include <cstdint>
#include <opencv2/core.hpp>

#include "media/module/raster.h"

namespace gloam::media {
namespace {

/// Unsigned integers within untrusted bytes. One that reaches past the end reads as 0.
struct Integers {
  std::string_view bytes;
  bool big_endian = false;

  std::uint64_t at(std::uint64_t offset, unsigned size) const {
    if (offset + size > bytes.size()) return 0;
    std::uint64_t value = 0;
    for (unsigned i = 0; i < size; ++i) {
      value =
          value << 8 | static_cast<std::uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
    }
    return value;
  }
};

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

Image transposed(const Image& image) {
  Image result = blank_image(image.height, image.width, image.format);
  cv::transpose(as_mat(image), as_mat(result));
  return result;
}

enum class Flip { top_to_bottom = 0, left_to_right = 1, both = -1 };  // OpenCV's codes

Image flipped(Image image, Flip flip) {
  cv::flip(as_mat(image), as_mat(image), static_cast<int>(flip));
  return image;
}

}  // namespace

Image upright(Image image, std::string_view exif) {
  switch (orientation_of(exif)) {
    case 2: return flipped(std::move(image), Flip::left_to_right);
    case 3: return flipped(std::move(image), Flip::both);
    case 4: return flipped(std::move(image), Flip::top_to_bottom);
    case 5: return transposed(image);
    case 6: return flipped(transposed(image), Flip::left_to_right);
    case 7: return flipped(transposed(image), Flip::both);
    case 8: return flipped(transposed(image), Flip::top_to_bottom);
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
