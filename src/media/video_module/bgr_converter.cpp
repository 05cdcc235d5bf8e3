#include "media/video_module/bgr_converter.h"

#include <array>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/shape.h"
#include "media/module/raster.h"

namespace gloam::media {

void BgrConverter::set_colours(const Source& frame) {
  int* from = nullptr;
  int* to = nullptr;
  int is_full = 0, gives_full = 0, brightness = 0, contrast = 0, saturation = 0;
  if (sws_getColorspaceDetails(scaler_.get(), &from, &is_full, &to, &gives_full, &brightness,
                               &contrast, &saturation) < 0) {
    return;
  }
  // Without a declared range the format's own holds, and without a matrix BT.601's.
  if (frame.range != AVCOL_RANGE_UNSPECIFIED) is_full = int{frame.range == AVCOL_RANGE_JPEG};
  const int* const matrix = sws_getCoefficients(frame.matrix);
  sws_setColorspaceDetails(scaler_.get(), matrix, is_full, matrix, gives_full, brightness, contrast,
                           saturation);
}

Image BgrConverter::convert(const Source& frame, int width, int height) {
  check_area(width, height);
  const std::array<int, 7> task{frame.width, frame.height, frame.format, frame.matrix,
                                frame.range, width,        height};
  if (std::exchange(task_, task) != task) {
    scaler_.reset(sws_getContext(frame.width, frame.height, frame.format, width, height,
                                 AV_PIX_FMT_BGR24, SWS_BICUBIC, nullptr, nullptr, nullptr));
    if (scaler_) set_colours(frame);
  }
  if (!scaler_) fail("cannot convert a frame of {}x{} to BGR", frame.width, frame.height);

  // swscale writes whole vectors, and leaves out the last of a row that has no room for it.
  constexpr int vector_pixels = 32;
  const std::size_t row_bytes = std::size_t{3} * width;
  const std::size_t padded = std::size_t{3} * round_up(width, vector_pixels);
  Image image{std::vector<std::uint8_t>(padded * (height + 1)), width, height, PixelFormat::bgr};
  std::uint8_t* const pixels = image.pixels.data();
  const std::array<std::uint8_t*, 4> planes{pixels};
  const std::array<int, 4> strides{static_cast<int>(padded)};
  sws_scale(scaler_.get(), frame.planes, frame.row_bytes, 0, frame.height, planes.data(),
            strides.data());

  for (int y = 1; y < height && padded != row_bytes; ++y) {
    std::memmove(pixels + y * row_bytes, pixels + y * padded, row_bytes);
  }
  image.pixels.resize(row_bytes * height);
  return image;
}

}  // namespace gloam::media
