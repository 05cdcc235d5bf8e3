#include "gloam/image.h"

#include "base/file.h"
#include "media/images.h"

namespace gloam {

Image read_image(const std::filesystem::path& path) {
  return media::read_image(portable_path(path.native()));
}

void write_image(const std::filesystem::path& path, ImageView image) {
  media::write_image(path, image);
}

Image draw_detections(ImageView image, std::span<const Detection> detections) {
  return media::draw_detections(image, detections);
}

}  // namespace gloam
