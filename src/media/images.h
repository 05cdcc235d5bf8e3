#pragma once

#include <filesystem>
#include <span>

#include "gloam/pixels.h"
#include "gloam/results.h"

/// The functions that gloam/image.h documents. Any number of threads may call them at once.
namespace gloam::media {

Image read_image(const std::filesystem::path& path);

void write_image(const std::filesystem::path& path, ImageView image);

Image draw_detections(ImageView image, std::span<const Detection> detections);

}  // namespace gloam::media
