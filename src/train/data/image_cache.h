#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/base/image.h"
#include "darknet/model.h"
#include "gloam/pixels.h"
#include "train/data/image_list.h"

namespace gloam::data {

/// The channels of the network's input. Throws Error unless there are 1, 3 or 4.
int image_channels(const darknet::Model& model);

struct CachedImage {
  /// Upright, and `gray`, `rgb` or `rgba` as the network needs. It may be smaller than its file.
  Image image;
  /// Of each channel, from 0 to 1.
  std::array<float, 4> mean{};
};

/// The decoded images of a list, up to a budget. It keeps the first that fit and evicts none:
/// training uses all images equally often, so no choice is better, and dropping the oldest would
/// never hit. Any number of threads may use it at once.
class ImageCache {
 public:
  struct Entry {
    std::int64_t index = 0;  ///< In the list.
    std::shared_ptr<const CachedImage> cached;
  };

  /// Images are reduced by a whole factor, as far as leaves both sides at least `enough`. The list
  /// must outlive it.
  ImageCache(const ImageList& list, int channels, Size enough)
      : list_(list), channels_(channels), enough_(enough) {}

  /// Forgets all that it has kept. The budget is 0 at first.
  void set_budget(std::int64_t bytes);
  std::int64_t bytes_held() const;
  std::int64_t images_held() const;
  /// How many images like those would fit in the budget.
  std::int64_t capacity() const;
  /// The most memory that decoding one image may take.
  std::int64_t working_bytes() const;

  /// How long `get` waits if the files are gone, as when a network share drops. It is 0 at first.
  void set_timeout(std::chrono::milliseconds timeout);

  /// That image or, if it cannot be decoded, another that depends only on the index and the files.
  /// The pixels are the same whether they were kept or not. Throws Error if memory runs out, and
  /// NoReadableImage if hardly any image can be decoded.
  Entry get(std::int64_t index);

  /// Warns of each image that was found damaged since the last call.
  void report_damage(Diagnostics& warnings);
  /// Warns of how many were found in all, if any were.
  void summarize_damage(Diagnostics& warnings) const;

 private:
  struct Damage {
    Location where;
    std::string cause;
  };

  /// Null if it is damaged.
  std::shared_ptr<const CachedImage> find_or_decode(const ListedImage& listed);
  /// Waits a moment, and says whether to try the image again.
  bool await_return(const ListedImage& listed);

  const ImageList& list_;
  int channels_;
  Size enough_;

  mutable std::mutex mutex_;
  std::int64_t budget_ = 0;
  std::int64_t held_ = 0;
  std::unordered_map<std::string, std::shared_ptr<const CachedImage>> kept_;
  std::unordered_set<std::string> damaged_paths_;
  std::vector<Damage> damage_;
  std::size_t reported_ = 0;
  std::chrono::milliseconds timeout_{0};
  /// While no image can be read: when to give up.
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

}  // namespace gloam::data
