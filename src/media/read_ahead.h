#pragma once

#include <cstddef>
#include <deque>
#include <filesystem>
#include <future>
#include <vector>

#include "base/image_options.h"
#include "gloam/pixels.h"

namespace gloam::media {

/// Reads images in order, and decodes the next few while the caller works on one.
class ReadAhead {
 public:
  /// `threads` are the caller's, which tell how fast it may take the images.
  ReadAhead(std::vector<std::filesystem::path> paths, int threads,
            const ImageOptions& options = {});

  /// Throws Error as `read_image` does; the call after that goes on with the image after.
  Image next();

 private:
  std::vector<std::filesystem::path> paths_;
  ImageOptions options_;
  std::size_t lead_;
  std::size_t started_ = 0;
  std::deque<std::future<Image>> coming_;
};

}  // namespace gloam::media
