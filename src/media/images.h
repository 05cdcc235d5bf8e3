#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "gloam/pixels.h"
#include "gloam/results.h"
#include "media/drawing.h"

/// Any number of threads may call these at once. gloam/image.h documents those that it shares.
namespace gloam::media {

Image read_image(const std::filesystem::path& path);

void write_image(const std::filesystem::path& path, ImageView image);

Image draw_detections(ImageView image, std::span<const Detection> detections,
                      Caption caption = Caption::name_and_score);

/// Whether libgloam-images.so loads. Without it, every other function here throws Error.
bool has_images_module();

/// In pixels, of `printable` text.
double text_width(const std::string& text, double font_size);

/// The bytes of a PNG file.
std::string render_png(const Drawing& drawing);

}  // namespace gloam::media
