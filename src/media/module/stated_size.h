#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace gloam::media {

/// The width, height and white at the start of a PNM file.
std::array<std::optional<double>, 3> pnm_fields(std::string_view bytes);

/// Throws Error if the header of a PNM, BMP, TIFF or JPEG 2000 file states more pixels than the
/// limit. OpenCV tells a size only once it has decoded the image, and takes four times as many.
void check_stated_size(std::string_view bytes);

}  // namespace gloam::media
