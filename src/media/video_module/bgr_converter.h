#pragma once

extern "C" {
#include <libswscale/swscale.h>
}

#include <array>
#include <cstdint>

#include "gloam/pixels.h"
#include "media/module/c_pointer.h"

namespace gloam::media {

/// Makes images of FFmpeg's frames, with the settings that OpenCV, and so Darknet, uses.
class BgrConverter {
 public:
  struct Source {
    const std::uint8_t* const* planes = nullptr;
    const int* row_bytes = nullptr;
    int width = 0;
    int height = 0;
    AVPixelFormat format = AV_PIX_FMT_NONE;
  };

  /// Scales the frame to this size.
  Image convert(const Source& frame, int width, int height);

 private:
  /// The source's width, height and format, and the size asked for. FFmpeg's own cache never
  /// matches a format of full range.
  std::array<int, 5> task_{};
  CPointer<SwsContext, sws_freeContext> scaler_;
};

}  // namespace gloam::media
