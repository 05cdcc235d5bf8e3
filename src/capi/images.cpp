#include "capi/images.h"

#include "capi/boundary.h"
#include "media/images.h"

namespace gloam::capi {
namespace {

/// The result of `decode`. Its error for a missing module is meant for those who build gloam, but
/// here the likelier cause is that libdarknet.so was copied away alone.
template <class Decode>
Planar through_images_module(const Decode& decode) {
  try {
    return Planar(decode());
  } catch (const Error& error) {
    if (media::has_images_module()) throw;
    fail(
        "{}\nreading images needs libgloam-images.so in the folder of libdarknet.so; if you copied "
        "libdarknet.so, make a link to it instead (ln -s), or copy libgloam-*.so along",
        error.what());
  }
}

image load_image(const char* file, int w, int h, int channels) {
  Planar read = read_planar(file);
  const Shape own = shape_of(read.view());
  const bool keeps_size = w == 0 || h == 0;
  const Shape wanted = Shape::checked(1, channels == 0 ? own.c : channels, keeps_size ? own.h : h,
                                      keeps_size ? own.w : w);
  return wanted == own ? read.release() : fitted(read.view(), Fit::stretch, wanted).release();
}

}  // namespace

Planar read_planar(const char* file) {
  const std::filesystem::path path = path_argument(file, "image file");
  return through_images_module([&] { return media::read_image(path); });
}

Planar decode_planar(std::string_view bytes) {
  return through_images_module([&] { return media::decode_image(bytes); });
}

extern "C" {

image make_image(int w, int h, int c) {
  return guarded(__func__, [&] { return Planar(Shape::checked(1, c, h, w)).release(); });
}

image load_image_color(const char* file, int w, int h) {
  return guarded(__func__, [&] { return load_image(file, w, h, 3); });
}

image load_image_v2(const char* file, int w, int h, int channels) {
  return guarded(__func__, [&] { return load_image(file, w, h, channels); });
}

image letterbox_image(image im, int w, int h) {
  return guarded(__func__, [&] {
    return fitted(im, Fit::letterbox, Shape::checked(1, shape_of(im).c, h, w)).release();
  });
}

void copy_image_from_bytes(image im, const char* bytes) {
  guarded(__func__, [&] {
    shape_of(im);
    if (!bytes) fail("the bytes are null");
    deinterleave(reinterpret_cast<const std::uint8_t*>(bytes), im);
  });
}

void rgbgr_image(image im) {
  guarded(__func__, [&] {
    const int pixels = shape_of(im).pixels();
    if (im.c >= 3) std::swap_ranges(im.data, im.data + pixels, im.data + 2 * pixels);
  });
}

void free_image(image im) {
  std::free(im.data);
}

}  // extern "C"
}  // namespace gloam::capi
