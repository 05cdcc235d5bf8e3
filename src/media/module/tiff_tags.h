#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gloam::media {

/// A tag of one integer in the first directory of a TIFF or BigTIFF file.
struct TiffTag {
  std::uint64_t value = 0;
  /// Where in the file its lowest byte is.
  std::uint64_t low_byte = 0;
};

/// Nothing for a file of another format.
std::optional<TiffTag> find_tiff_tag(std::string_view bytes, unsigned tag);

}  // namespace gloam::media
