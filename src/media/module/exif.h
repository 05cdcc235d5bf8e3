#pragma once

#include <string_view>

#include "gloam/pixels.h"

namespace gloam::media {

/// What precedes EXIF data in a JPEG segment, and sometimes in other formats.
constexpr std::string_view exif_prefix{"Exif\0\0", 6};

/// The image turned as its EXIF data says. Data that is empty or malformed says nothing.
Image upright(Image image, std::string_view exif);

/// A WebP file's EXIF data, which may be empty.
std::string_view exif_of_webp(std::string_view bytes);

}  // namespace gloam::media
