#include "media/fixtures.h"

#include <cmath>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

#include "media/images.h"
#include "support/files.h"

namespace gloam::test {

cv::Mat noise(int width, int height, int type) {
  cv::Mat pixels(height, width, type);
  cv::RNG(1).fill(pixels, cv::RNG::UNIFORM, 0, 256);
  return pixels;
}

std::string encoded(const cv::Mat& pixels, const std::string& extension,
                    const std::vector<int>& options) {
  std::vector<std::uint8_t> bytes;
  cv::imencode(extension, pixels, bytes, options);
  return {bytes.begin(), bytes.end()};
}

Image read_bytes(std::string_view bytes) {
  return media::read_image(ScratchFolder().write("picture.dat", bytes));
}

cv::Mat to_mat(const Image& image) {
  std::vector<cv::Mat> planes;
  cv::split(cv::Mat(image.pixels).reshape(channel_count(image.format), image.height), planes);
  if (planes.size() > 1) std::swap(planes[0], planes[2]);
  cv::Mat merged;
  cv::merge(planes, merged);
  return merged;
}

double max_difference(const cv::Mat& a, const cv::Mat& b) {
  return a.size() == b.size() && a.type() == b.type() ? cv::norm(a, b, cv::NORM_INF) : INFINITY;
}

}  // namespace gloam::test
