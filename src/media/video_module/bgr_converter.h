#pragma once

extern "C" {
#include <libswscale/swscale.h>
}

#include <array>
#include <cstdint>

#include "gloam/pixels.h"
#include "media/module/c_pointer.h"

namespace gloam::media {

/// Makes images of FFmpeg's frames, with the colours that its own tools give.
class BgrConverter {
 public:
  struct Source {
    const std::uint8_t* const* planes = nullptr;
    const int* row_bytes = nullptr;
    int width = 0;
    int height = 0;
    AVPixelFormat format = AV_PIX_FMT_NONE;
    AVColorSpace matrix = AVCOL_SPC_UNSPECIFIED;
    AVColorRange range = AVCOL_RANGE_UNSPECIFIED;
  };

  /// Scales the frame to this size.
  Image convert(const Source& frame, int width, int height);

 private:
  void set_colours(const Source& frame);

  /// The source's size, format and colours, and the size asked for. FFmpeg's own cache never
  /// matches a format of full range.
  std::array<int, 7> task_{};
  CPointer<SwsContext, sws_freeContext> scaler_;
};

}  // namespace gloam::media
