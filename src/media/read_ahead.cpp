#include "media/read_ahead.h"

#include <algorithm>
#include <utility>

#include "media/images.h"

namespace gloam::media {
namespace {

/// Enough to feed a GPU, and few enough that large photos fit in memory.
constexpr int most_images_ahead = 8;

}  // namespace

ReadAhead::ReadAhead(std::vector<std::filesystem::path> paths, int threads,
                     const ImageOptions& options)
    : paths_(std::move(paths)),
      options_(options),
      lead_(std::min(threads + 1, most_images_ahead)) {}

Image ReadAhead::next() {
  while (coming_.size() < lead_ && started_ < paths_.size()) {
    coming_.push_back(std::async(std::launch::async, read_image, paths_[started_++], options_));
  }
  std::future<Image> image = std::move(coming_.front());
  coming_.pop_front();
  return image.get();
}

}  // namespace gloam::media
