#include "train/data/image_cache.h"

#include <algorithm>
#include <span>
#include <thread>
#include <utility>

#include "core/base/file.h"
#include "media/image/images.h"
#include "model/model_spec.h"
#include "train/data/rng.h"

namespace gloam::data {
namespace {

/// By the rules of SampledImage::sample, so that training sees what detection will.
Image with_channels(Image image, int channels) {
  const int had = channel_count(image.format);
  if (had == channels) return image;
  const std::size_t pixels = image.pixels.size() / had;
  constexpr std::uint8_t opaque = 255;
  std::vector<std::uint8_t> samples(pixels * channels, opaque);
  for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
    const std::uint8_t* const from = &image.pixels[pixel * had];
    std::uint8_t* const to = &samples[pixel * channels];
    if (channels == 1) {
      to[0] = (299 * from[0] + 587 * from[1] + 114 * from[2] + 500) / 1000;
    } else {
      for (int c = 0; c < 3; ++c) to[c] = from[had == 1 ? 0 : c];
    }
  }
  const PixelFormat colour = channels == 3 ? PixelFormat::rgb : PixelFormat::rgba;
  return {std::move(samples), image.width, image.height,
          channels == 1 ? PixelFormat::gray : colour};
}

/// Columns are summed first, because that loop vectorises.
std::array<float, 4> mean_colour(const Image& image) {
  const int channels = channel_count(image.format);
  const std::size_t row_bytes = image.pixels.size() / image.height;
  std::vector<float> columns(row_bytes);
  for (int y = 0; y < image.height; ++y) {
    const auto row = std::span(image.pixels).subspan(y * row_bytes, row_bytes);
    std::ranges::transform(columns, row, columns.begin(), std::plus());
  }
  std::array<float, 4> mean{};
  for (int c = 0; c < channels; ++c) {
    double sum = 0;
    for (std::size_t i = c; i < row_bytes; i += channels) sum += columns[i];
    mean[c] = static_cast<float>(std::min(sum / 255 / image.width / image.height, 1.0));
  }
  return mean;
}

}  // namespace

int image_channels(const darknet::Model& model) {
  const int channels = model.network.input_shape().c;
  if (!are_image_channels(channels)) {
    model.cfg.net.reject("channels",
                         "does not suit images, which have 1, 3 or 4; for colour, set channels=3");
  }
  return channels;
}

void ImageCache::set_budget(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  budget_ = bytes;
  held_ = 0;
  kept_.clear();
}

std::int64_t ImageCache::working_bytes() const {
  constexpr std::int64_t bytes_per_pixel = 12;  // the file, its pixels, and a converted copy
  std::int64_t most = 0;
  for (const ListedImage& image : list_.images) {
    most = std::max(most, bytes_per_pixel * image.width * image.height);
  }
  return most;
}

void ImageCache::set_timeout(std::chrono::milliseconds timeout) {
  const std::scoped_lock lock(mutex_);
  timeout_ = timeout;
}

ImageCache::Entry ImageCache::get(std::int64_t index) {
  constexpr std::int64_t most_tries = 200;
  const std::int64_t count = std::ssize(list_.images);
  do {
    if (auto cached = find_or_decode(list_.images[index])) return {index, std::move(cached)};
    // Each has its own order of substitutes, so that a run of damaged files favours no image.
    for (std::int64_t tries = 0; tries < std::min(count, most_tries); ++tries) {
      const std::int64_t other = shuffled(index, tries, count);
      if (auto cached = find_or_decode(list_.images[other])) return {other, std::move(cached)};
    }
  } while (await_return(list_.images[index]));
  const std::scoped_lock lock(mutex_);
  throw NoReadableImage(
      damage_.back().where,
      fmt::format("{} of the {} listed images can be decoded: {}",
                  count <= most_tries ? "none" : "hardly any", count, damage_.back().cause));
}

bool ImageCache::await_return(const ListedImage& listed) {
  constexpr std::chrono::milliseconds pause{100};
  std::unique_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (!deadline_) deadline_ = now + timeout_;
  if (now >= *deadline_) return false;
  lock.unlock();
  // One that is there has just come back, or is damaged. Only one more try tells which.
  if (is_present(listed.path)) return find_or_decode(listed) != nullptr;
  std::this_thread::sleep_for(pause);
  return true;
}

void ImageCache::report_damage(Diagnostics& warnings) {
  std::unique_lock lock(mutex_);
  const std::vector<Damage> fresh(damage_.begin() + std::exchange(reported_, damage_.size()),
                                  damage_.end());
  lock.unlock();
  for (const auto& [where, cause] : fresh) warnings.warn(where, "skipping {}", cause);
}

void ImageCache::summarize_damage(Diagnostics& warnings) const {
  const std::scoped_lock lock(mutex_);
  if (damage_.empty()) return;
  warnings.warn({list_.file},
                "{} of {} images could not be decoded at some time, and others then took their "
                "place; check them",
                damage_.size(), list_.images.size());
}

std::shared_ptr<const CachedImage> ImageCache::find_or_decode(const ListedImage& listed) {
  const std::string& path = listed.path;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = kept_.find(path); found != kept_.end()) return found->second;
  }
  auto decoded = std::make_shared<CachedImage>();
  // A file that failed before is tried again, since it may have been away for a while.
  std::string fault = image_fault([&] {
    decoded->image =
        with_channels(media::read_reduced_image(path, enough_, list_.options), channels_);
  });
  if (!fault.empty()) {
    const std::scoped_lock lock(mutex_);
    if (damaged_paths_.insert(path).second) {
      damage_.push_back({list_.where(listed), std::move(fault)});
    }
    return nullptr;
  }
  decoded->mean = mean_colour(decoded->image);

  constexpr std::int64_t bookkeeping = 256;
  const std::int64_t bytes = std::ssize(decoded->image.pixels) + std::ssize(path) + bookkeeping;
  const std::scoped_lock lock(mutex_);
  deadline_.reset();
  if (held_ + bytes <= budget_ && kept_.emplace(path, decoded).second) held_ += bytes;
  return decoded;
}

std::int64_t ImageCache::images_held() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(kept_);
}

std::int64_t ImageCache::capacity() const {
  const std::scoped_lock lock(mutex_);
  return kept_.empty() ? 0 : budget_ / (held_ / std::ssize(kept_));
}

std::int64_t ImageCache::bytes_held() const {
  const std::scoped_lock lock(mutex_);
  return held_;
}

}  // namespace gloam::data
