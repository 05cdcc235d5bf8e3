#include "media/module/raster.h"

#include <opencv2/core.hpp>
#include <vector>

#include "base/error.h"
#include "base/limits.h"

namespace gloam::media {
namespace {

/// Where red, green, blue and any alpha lie within a pixel.
std::vector<int> sample_positions(PixelFormat format) {
  switch (format) {
    case PixelFormat::rgb: return {0, 1, 2};
    case PixelFormat::bgr: return {2, 1, 0};
    case PixelFormat::rgba: return {0, 1, 2, 3};
    case PixelFormat::bgra: return {2, 1, 0, 3};
    case PixelFormat::gray: break;
  }
  return {0, 0, 0};
}

}  // namespace

void check_area(std::int64_t width, std::int64_t height) {
  if (width * height > limits::image_pixels) {
    fail("the image is {}x{}, more than the limit of {} pixels; scale it down or cut it into tiles",
         width, height, limits::image_pixels);
  }
}

Image blank_image(std::int64_t width, std::int64_t height, PixelFormat format) {
  check_area(width, height);
  return {std::vector<std::uint8_t>(width * height * channel_count(format)),
          static_cast<int>(width), static_cast<int>(height), format};
}

cv::Mat as_mat(ImageView image) {
  return {image.height, image.width, CV_8UC(channel_count(image.format)),
          const_cast<std::uint8_t*>(image.pixels), image.row_bytes};
}

// cvtColor would start OpenCV's thread pool, beside our own. mixChannels does not.
void copy_pixels(const cv::Mat& from, PixelFormat from_format, cv::Mat to, PixelFormat to_format) {
  const std::vector<int> sources = sample_positions(from_format);
  const std::vector<int> targets = sample_positions(to_format);
  std::vector<int> pairs;
  for (std::size_t i = 0; i < std::min(sources.size(), targets.size()); ++i) {
    pairs.insert(pairs.end(), {sources[i], targets[i]});
  }
  cv::mixChannels(from, to, pairs);
}

Image converted(const cv::Mat& pixels, PixelFormat from_format, PixelFormat to_format) {
  Image image = blank_image(pixels.cols, pixels.rows, to_format);
  copy_pixels(pixels, from_format, as_mat(image), to_format);
  return image;
}

}  // namespace gloam::media
