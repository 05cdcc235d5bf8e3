#include "base/image_view.h"

#include "base/error.h"
#include "base/limits.h"

namespace gloam {

ImageView checked(ImageView image) {
  if (!image.pixels || image.width < 1 || image.height < 1) {
    fail("the image is empty ({}x{})", image.width, image.height);
  }
  if (std::int64_t{image.width} * image.height > limits::image_pixels) {
    fail("the image is {}x{}, more than the limit of {} pixels", image.width, image.height,
         limits::image_pixels);
  }
  const std::size_t packed = static_cast<std::size_t>(image.width) * channel_count(image.format);
  if (image.row_bytes == 0) image.row_bytes = packed;
  if (image.row_bytes < packed) {
    fail("the image's row_bytes is {}, but one row of its pixels takes {}", image.row_bytes,
         packed);
  }
  return image;
}

}  // namespace gloam
