#include "media/module/stated_size.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/text.h"
#include "media/module/integers.h"
#include "media/module/raster.h"
#include "media/module/tiff_tags.h"

namespace gloam::media {
namespace {

/// Width and height, or 0 where the header does not say.
using Sides = std::array<double, 2>;

Sides bmp_sides(std::string_view bytes) {
  constexpr unsigned oldest_header_bytes = 12;
  const Integers file{bytes};
  const bool is_oldest = file.at(14, 4) == oldest_header_bytes;
  // The height is negative if the top row comes first.
  const auto side = [&](unsigned offset) {
    const auto value = static_cast<std::int32_t>(file.at(offset, is_oldest ? 2 : 4));
    return std::abs(static_cast<double>(value));
  };
  return {side(18), side(is_oldest ? 20 : 22)};
}

Sides tiff_sides(std::string_view bytes) {
  constexpr unsigned width_tag = 256;
  const auto side = [&](unsigned tag) {
    return static_cast<double>(find_tiff_tag(bytes, tag).value_or(TiffTag()).value);
  };
  return {side(width_tag), side(width_tag + 1)};
}

/// A code stream starts with the far corner of the image on a grid, and then the near one.
Sides jpeg2000_sides(std::string_view bytes) {
  const Integers stream{
      .bytes = bytes.substr(std::min(bytes.find("\xff\x4f\xff\x51"), bytes.size())),
      .big_endian = true};
  const auto side = [&](unsigned offset) {
    return static_cast<double>(stream.at(offset, 4)) -
           static_cast<double>(stream.at(offset + 8, 4));
  };
  return {side(8), side(12)};
}

Sides stated_sides(std::string_view bytes) {
  if (bytes.starts_with("BM")) return bmp_sides(bytes);
  if (bytes.starts_with("II") || bytes.starts_with("MM")) return tiff_sides(bytes);
  if (bytes.starts_with("RIFF")) return {};  // no WebP is as large as the limit
  if (!bytes.starts_with('P')) return jpeg2000_sides(bytes);
  const auto [width, height, white] = pnm_fields(bytes);
  return {width.value_or(0), height.value_or(0)};
}

}  // namespace

std::array<std::optional<double>, 3> pnm_fields(std::string_view bytes) {
  const auto take_until = [&](std::size_t end) {
    const std::string_view taken = bytes.substr(0, end);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  bytes.remove_prefix(2);
  std::array<std::optional<double>, 3> fields;
  for (std::optional<double>& number : fields) {
    take_until(bytes.find_first_of("#0123456789"));
    while (bytes.starts_with('#')) {
      take_until(bytes.find_first_of("\r\n"));
      take_until(bytes.find_first_of("#0123456789"));
    }
    number = parse_number(take_until(bytes.find_first_not_of("0123456789")));
  }
  return fields;
}

void check_stated_size(std::string_view bytes) {
  const auto whole = [](double side) {
    return static_cast<std::int64_t>(std::clamp<double>(side, 0, std::numeric_limits<int>::max()));
  };
  const auto [width, height] = stated_sides(bytes);
  check_area(whole(width), whole(height));
}

}  // namespace gloam::media
