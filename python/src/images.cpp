#include "media/images.h"

#include "base/image_view.h"
#include "binding.h"
#include "gil.h"
#include "media/read_ahead.h"

namespace gloam::python {
namespace {

using Reader = ProcessOwned<media::ReadAhead>;
using OwnedPixels = nb::ndarray<nb::numpy, std::uint8_t, nb::ndim<3>, nb::c_contig>;

OwnedPixels to_pixels(Image image) {
  return to_array<OwnedPixels>(
      std::move(image.pixels),
      {static_cast<std::size_t>(image.height), static_cast<std::size_t>(image.width),
       static_cast<std::size_t>(channel_count(image.format))});
}

OwnedPixels read_next(const Reader& reader) {
  const auto read = [&] { return without_gil([&] { return reader->next(); }); };
  // Without the module, it is not the file that is at fault.
  return to_pixels(media::has_images_module() ? blaming_arguments(read) : read());
}

OwnedPixels draw(const Pixels& pixels, bool is_bgr,
                 const std::vector<std::tuple<std::string, DetectionRow>>& named_rows) {
  std::vector<Detection> detections;
  for (const auto& [name, row] : named_rows) {
    const auto& [class_id, score, left, top, width, height, objectness] = row;
    detections.push_back({class_id, name, score, {left, top, width, height}, objectness});
  }
  const ImageView image = view_of(pixels, is_bgr);
  return to_pixels(without_gil([&] { return media::draw_detections(image, detections); }));
}

nb::bytes encode(const Pixels& pixels, const std::string& extension) {
  const std::string bytes = blaming_arguments([&] {
    const WithoutGil released;
    return media::encode_image(view_of(pixels, false), extension);
  });
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

ImageView view_of(const Pixels& pixels, bool is_bgr) {
  if (std::max(pixels.shape(0), pixels.shape(1)) > std::numeric_limits<int>::max()) {
    throw std::invalid_argument("a side of the image is longer than the limit of 2^31 pixels");
  }
  PixelFormat format = PixelFormat::gray;
  if (pixels.shape(2) == 3) format = is_bgr ? PixelFormat::bgr : PixelFormat::rgb;
  if (pixels.shape(2) == 4) format = is_bgr ? PixelFormat::bgra : PixelFormat::rgba;
  return blaming_arguments([&] {
    return checked({pixels.data(), static_cast<int>(pixels.shape(1)),
                    static_cast<int>(pixels.shape(0)), format});
  });
}

void bind_images(nb::module_& module) {
  nb::class_<Reader>(module, "Reader")
      .def(
          "__init__",
          [](Reader* self, std::vector<Path> paths, int threads) {
            new (self) Reader(std::in_place, std::move(paths), threads);
          },
          "paths"_a, "threads"_a)
      .def("read_next", read_next);
  module.def("load_codecs", [] { without_gil(media::has_images_module); });
  module.def("draw", draw, "pixels"_a, "is_bgr"_a, "named_rows"_a);
  module.def("encode", encode, "pixels"_a, "extension"_a);
}

}  // namespace gloam::python
