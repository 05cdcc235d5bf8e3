#include "base/error.h"
#include "media/images_module.h"
#include "media/module/codecs.h"
#include "media/module/exif.h"
#include "media/module/painter.h"
#include "media/module/text_line.h"

namespace gloam::media {
namespace {

class Module final : public ImagesModule {
 public:
  Image decode(std::string_view bytes, FileFormat format,
               std::optional<Size> enough) const override {
    switch (format) {
      case FileFormat::jpeg: return decode_jpeg(bytes, enough);
      case FileFormat::png: return decode_png(bytes);
      case FileFormat::webp: return upright(decode_with_opencv(bytes), exif_of_webp(bytes));
      default: return decode_with_opencv(bytes);
    }
  }

  std::optional<ImageHeader> peek(std::string_view start, FileFormat format) const override {
    try {
      return format == FileFormat::jpeg ? jpeg_header(start) : png_header(start);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  ImageHeader examine(std::string_view bytes, FileFormat format) const override {
    if (format == FileFormat::png) return examine_png(bytes);
    if (format == FileFormat::jpeg) {
      decode_jpeg(bytes, Size{1, 1});
      return jpeg_header(bytes);
    }
    const Image image = decode_with_opencv(bytes);
    return upright_header(image.width, image.height,
                          format == FileFormat::webp ? exif_of_webp(bytes) : "");
  }

  std::string encode(ImageView image, const OutputFormat& format) const override {
    return encode_with_opencv(image, format);
  }

  double text_width(const std::string& text, double font_size) const override {
    return TextLine(text, font_size).width();
  }

  Image paint(ImageView image, const Overlay& overlay) const override {
    return paint_overlay(image, overlay);
  }

  Image render(const Drawing& drawing) const override { return paint_drawing(drawing); }
};

}  // namespace
}  // namespace gloam::media

const gloam::media::ImagesModule* gloam_images_module() {
  static const gloam::media::Module instance;
  return &instance;
}
