#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "darknet/model.h"
#include "gloam/pixels.h"
#include "media/image_header.h"

namespace gloam::data {

using media::Size;

/// 1 GiB, or a quarter of the free memory if that is less.
std::int64_t default_cache_bytes();

/// The channels of the network's input. Throws Error unless there are 1, 3 or 4.
int image_channels(const darknet::Model& model);

struct CachedImage {
  /// Upright, and `gray`, `rgb` or `rgba` as the network needs. It may be smaller than its file.
  Image image;
  /// Of each channel, from 0 to 1.
  std::array<float, 4> mean{};
};

/// Decoded images, up to a budget. It keeps the first that fit and evicts none: training uses all
/// images equally often, so no choice is better, and dropping the oldest would never hit.
class ImageCache {
 public:
  /// Images are reduced by a whole factor, as far as leaves both sides at least `enough`.
  ImageCache(int channels, Size enough, std::int64_t budget_bytes)
      : channels_(channels), enough_(enough), budget_(budget_bytes) {}

  /// The same pixels whether they were kept or not. Any number of threads may ask at once. Throws
  /// an Error that names the file.
  std::shared_ptr<const CachedImage> get(const std::string& path) const;

  std::int64_t bytes_held() const;

 private:
  int channels_;
  Size enough_;
  std::int64_t budget_;

  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, std::shared_ptr<const CachedImage>> kept_;
  mutable std::int64_t held_ = 0;
};

}  // namespace gloam::data
