#pragma once

#include <filesystem>
#include <span>

#include "gloam/export.h"
#include "gloam/pixels.h"
#include "gloam/results.h"

namespace gloam {

/// Decodes an image file by its content and turns it upright by its EXIF orientation. The result
/// is `gray`, `rgb` or `rgba`. Throws Error if the file is missing, truncated or not an image.
GLOAM_API Image read_image(const std::filesystem::path& path);

/// Writes the format that the extension names, such as .jpg or .png. Throws Error on failure.
GLOAM_API void write_image(const std::filesystem::path& path, ImageView image);

/// An `rgb` copy of the image with each detection's box, name and score drawn on it.
GLOAM_API Image draw_detections(ImageView image, std::span<const Detection> detections);

}  // namespace gloam
