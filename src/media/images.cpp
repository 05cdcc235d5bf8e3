#include "media/images.h"

#include <new>

#include "base/error.h"
#include "base/file.h"
#include "base/image_view.h"
#include "base/limits.h"
#include "base/module.h"
#include "media/file_format.h"
#include "media/images_module.h"
#include "media/layout.h"

namespace gloam::media {
namespace {

const ImagesModule& images_module() {
  static const ImagesModule* const loaded = reinterpret_cast<decltype(&gloam_images_module)>(
      load_module("images",
                  "build gloam with -DGLOAM_IMAGES=ON, which needs the packages "
                  "libopencv-imgcodecs-dev, libjpeg-dev and libcairo2-dev"))();
  return *loaded;
}

/// The result of `action`, whose errors gain the file's name.
template <class Action>
auto on_behalf_of(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail_at({path.string()}, "{}", error.what());
  } catch (const std::bad_alloc&) {
    fail_at({path.string()}, "the image does not fit in memory; scale it down");
  }
}

}  // namespace

Image read_image(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, limits::image_file_bytes);
  reject_wrong_download(bytes, path.string(), "an image");
  return on_behalf_of(path, [&] {
    const FileFormat format = identify(bytes);
    return images_module().decode(bytes, format);
  });
}

void write_image(const std::filesystem::path& path, ImageView image) {
  const std::string bytes = on_behalf_of(path, [&] {
    image = checked(image);
    const OutputFormat& format = output_format(path.extension().string(), image);
    return images_module().encode(image, format);
  });
  write_file(path, bytes);
}

Image draw_detections(ImageView image, std::span<const Detection> detections, Caption caption) {
  image = checked(image);
  const Overlay overlay = lay_out(detections, image.width, image.height, text_width, caption);
  return images_module().paint(image, overlay);
}

bool has_images_module() {
  try {
    images_module();
    return true;
  } catch (const Error&) {
    return false;
  }
}

double text_width(const std::string& text, double font_size) {
  return images_module().text_width(text, font_size);
}

std::string render_png(const Drawing& drawing) {
  const Image image = images_module().render(drawing);
  return images_module().encode(checked(image), output_format(".png", image));
}

}  // namespace gloam::media
