#include "media/module/opencv_module.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <new>
#include <opencv2/core.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "media/module/raster.h"
#include "media/module/stated_size.h"
#include "media/module/tiff_tags.h"

namespace gloam::media {
namespace {

/// Floats and signed integers have no full range. They run from 0 to 1 by convention, or else
/// from 0 to the brightest finite sample. NaN is black.
cv::Mat fit_to_8_bits(const cv::Mat& decoded) {
  cv::Mat samples;
  decoded.reshape(1).convertTo(samples, CV_32F);
  cv::patchNaNs(samples, 0);
  double brightest = 0;
  cv::minMaxIdx(samples, nullptr, &brightest, nullptr, nullptr,
                samples <= std::numeric_limits<float>::max());
  const double white = std::max(1.0, brightest);
  cv::min(samples, white, samples);
  samples.convertTo(samples, CV_8U, 255 / white);
  return samples.reshape(decoded.channels());
}

/// A PNM file states its own white, such as 4095 from a 12-bit camera. OpenCV scales by it only
/// where the samples are 8-bit and written as text.
std::optional<double> unapplied_pnm_white(std::string_view bytes) {
  const bool is_binary = bytes.starts_with("P5") || bytes.starts_with("P6");
  if (!is_binary && !bytes.starts_with("P2") && !bytes.starts_with("P3")) return std::nullopt;
  const std::optional<double> number = pnm_fields(bytes).back();
  return is_binary || number > 255 ? number : std::nullopt;
}

cv::Mat to_8_bits(cv::Mat decoded, std::optional<double> white) {
  if (decoded.depth() != CV_8U && decoded.depth() != CV_16U) return fit_to_8_bits(decoded);
  const double full_range = decoded.depth() == CV_8U ? 255 : 65535;
  decoded.convertTo(decoded, CV_8U, 255 / white.value_or(full_range));
  return decoded;
}

/// OpenCV has libtiff multiply the colours by an alpha that is marked as separate. This gives a
/// copy of such a file that is marked as multiplied already, so that all samples come as they are.
std::optional<std::string> with_alpha_left_alone(std::string_view bytes) {
  constexpr unsigned extra_samples_tag = 338;
  constexpr char associated = 1;
  constexpr unsigned unassociated = 2;
  const std::optional<TiffTag> kind = find_tiff_tag(bytes, extra_samples_tag);
  if (!kind || kind->value != unassociated) return std::nullopt;
  std::string copy(bytes);
  copy[kind->low_byte] = associated;
  return copy;
}

/// In OpenCV's order.
PixelFormat format_with(int channels) {
  switch (channels) {
    case 1: return PixelFormat::gray;
    case 3: return PixelFormat::bgr;
    case 4: return PixelFormat::bgra;
    default: fail("an image with {} channels is not supported; convert it to PNG", channels);
  }
}

Image to_image(const cv::Mat& pixels) {
  const ImageView view{pixels.data, pixels.cols, pixels.rows, format_with(pixels.channels()),
                       pixels.step};
  if (view.format == PixelFormat::gray) return converted(view, PixelFormat::gray);
  return converted(view, view.format == PixelFormat::bgr ? PixelFormat::rgb : PixelFormat::rgba);
}

class Codecs final : public OpenCvModule {
 public:
  Codecs() {
    if (!std::getenv("OPENCV_LOG_LEVEL")) {
      cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    }
  }

  Image decode(std::string_view bytes) const override;
  std::string encode(ImageView image, int channels, std::string_view extension) const override;
};

Image Codecs::decode(std::string_view bytes) const {
  check_stated_size(bytes);
  const std::optional<std::string> marked = with_alpha_left_alone(bytes);
  if (marked) bytes = *marked;
  try {
    const cv::_InputArray input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                static_cast<int>(bytes.size()));
    const cv::Mat decoded = cv::imdecode(input, cv::IMREAD_UNCHANGED);
    if (!decoded.empty()) return to_image(to_8_bits(decoded, unapplied_pnm_white(bytes)));
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
    if (error.func == "validateInputImageSize") {
      fail(
          "the image is more than the limit of {} pixels, or of 1048576 a side; scale it down or "
          "cut it into tiles",
          limits::image_pixels);
    }
  }
  fail(
      "the image is truncated, damaged or unsupported; copy or download it again, or convert it to "
      "PNG");
}

std::string Codecs::encode(ImageView image, int channels, std::string_view extension) const {
  Image stored = converted(image, format_with(channels));
  const cv::Mat pixels(stored.height, stored.width, CV_8UC(channels), stored.pixels.data());
  std::vector<std::uint8_t> bytes;
  std::string cause = "no reason given";
  try {
    if (cv::imencode(std::string(extension), pixels, bytes)) {
      return {bytes.begin(), bytes.end()};
    }
  } catch (const cv::Exception& error) {
    cause = error.err;
  }
  fail("OpenCV cannot encode the image as {} ({}); try another extension", extension, cause);
}

}  // namespace
}  // namespace gloam::media

const gloam::media::OpenCvModule* gloam_opencv_module() {
  static const gloam::media::Codecs instance;
  return &instance;
}
