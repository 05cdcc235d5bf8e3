#include "media/module/exif.h"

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

Turn turn_of(std::uint64_t orientation) {
  switch (orientation) {
    case 2: return {.left_to_right = true};
    case 3: return {.left_to_right = true, .top_to_bottom = true};
    case 4: return {.top_to_bottom = true};
    case 5: return {.transpose = true};
    case 6: return {.transpose = true, .left_to_right = true};
    case 7: return {.transpose = true, .left_to_right = true, .top_to_bottom = true};
    case 8: return {.transpose = true, .top_to_bottom = true};
    default: return {};
  }
}

}  // namespace

Image upright(Image image, std::string_view exif) {
  return turned(std::move(image), turn_of(orientation_of(exif)));
}

ImageHeader upright_header(std::int64_t width, std::int64_t height, std::string_view exif) {
  check_area(width, height);
  const Turn turn = turn_of(orientation_of(exif));
  if (turn.transpose) std::swap(width, height);
  return {static_cast<int>(width), static_cast<int>(height), turn != Turn{}};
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
