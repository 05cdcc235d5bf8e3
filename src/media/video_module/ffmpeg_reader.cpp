#include <algorithm>
#include <cmath>
#include <cstdio>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>

#include "base/error.h"
#include "media/module/c_pointer.h"
#include "media/video_module/codecs.h"

namespace gloam::media {
namespace {

using Kind = VideoAddress::Kind;

/// A stream that sends nothing for this long has dropped.
constexpr int silence_milliseconds = 10'000;
/// OpenCV reports a damaged packet as it does the end, but can go on after one.
constexpr int most_damaged_in_a_row = 250;

/// OpenCV 4.6 takes FFmpeg's counterclockwise angle for a clockwise one.
constexpr bool has_reversed_angle = CV_VERSION_MAJOR == 4 && CV_VERSION_MINOR == 6;

class Reader final : public VideoReader {
 public:
  bool open(const VideoAddress& address) {
    is_file_ = address.kind == Kind::file;
    if (!connect(address)) return false;
    const double rate = capture_.get(cv::CAP_PROP_FPS);
    if (rate >= 0.01 && rate <= 1000) frame_rate_ = rate;
    const double count = capture_.get(cv::CAP_PROP_FRAME_COUNT);
    if (count >= 1 && count < 1e9) frame_count_ = std::llround(count);
    if (capture_.set(cv::CAP_PROP_ORIENTATION_AUTO, 0)) {
      const auto turns = std::lround(capture_.get(cv::CAP_PROP_ORIENTATION_META) / 90);
      clockwise_turns_ = static_cast<int>((has_reversed_angle ? -turns : turns) & 3);
    }
    return true;
  }

  std::optional<Image> read() override {
    try {
      if (!grab()) return std::nullopt;
      ++frames_;
      last_second_ = std::max(last_second_, capture_.get(cv::CAP_PROP_POS_MSEC) / 1000);
      return retrieve();
    } catch (const cv::Exception& error) {
      fail("cannot decode frame {} of the video: {}", frames_, error.err);
    }
  }

  double frame_rate() const override { return frame_rate_; }
  std::int64_t frame_count() const override { return frame_count_; }

  bool has_ended_early() const override {
    // Where the count is only the duration times a usual rate, the last frame's time is surer.
    const double reached = std::max(static_cast<double>(frames_), last_second_ * frame_rate_ + 1);
    const double slack = std::max(2.0, 0.25 * frame_rate_);
    return has_met_damage_ || reached + slack < static_cast<double>(frame_count_);
  }

 private:
  /// The back end is always named, or OpenCV would offer the text to each in turn.
  bool connect(const VideoAddress& address) {
    switch (address.kind) {
      case Kind::file: return connect_to_file(address.text);
      case Kind::camera: return connect_to_camera(address);
      case Kind::pipeline: return capture_.open(address.text, cv::CAP_GSTREAMER);
      case Kind::url: break;
    }
    return capture_.open(address.text, cv::CAP_FFMPEG,
                         {cv::CAP_PROP_OPEN_TIMEOUT_MSEC, silence_milliseconds,
                          cv::CAP_PROP_READ_TIMEOUT_MSEC, silence_milliseconds});
  }

  bool connect_to_file(const std::string& path) {
    if (path.find('%') == std::string::npos) {
      return capture_.open(ffmpeg_path(path), cv::CAP_FFMPEG);
    }
    // FFmpeg might take the name for a pattern of numbered pictures, so it gets another.
    const CPointer<std::FILE, std::fclose> file(std::fopen(path.c_str(), "rb"));
    return file && capture_.open(fmt::format("/dev/fd/{}", fileno(file.get())), cv::CAP_FFMPEG);
  }

  bool connect_to_camera(const VideoAddress& camera) {
    if (!capture_.open(camera.text, cv::CAP_V4L2)) return false;
    if (camera.width > 0) capture_.set(cv::CAP_PROP_FRAME_WIDTH, camera.width);
    if (camera.height > 0) capture_.set(cv::CAP_PROP_FRAME_HEIGHT, camera.height);
    if (camera.frame_rate > 0) capture_.set(cv::CAP_PROP_FPS, camera.frame_rate);
    return true;
  }

  bool grab() {
    if (capture_.grab()) return true;
    for (int damaged = 1; is_file_ && damaged < most_damaged_in_a_row; ++damaged) {
      if (capture_.grab()) return has_met_damage_ = true;
    }
    return false;
  }

  /// OpenCV writes straight into the image, if the frame is like the one before.
  std::optional<Image> retrieve() {
    Image image = blank_frame();
    cv::Mat pixels = as_mat(image);
    if (!capture_.retrieve(pixels) || pixels.empty()) return std::nullopt;
    if (pixels.depth() != CV_8U) fail("the video's samples are not 8-bit; convert it to BGR");
    if (pixels.channels() != 3) {
      cv::cvtColor(pixels, pixels,
                   pixels.channels() == 1 ? cv::COLOR_GRAY2BGR : cv::COLOR_BGRA2BGR);
    }
    if (clockwise_turns_ != 0) {
      cv::Mat upright;
      cv::rotate(pixels, upright, cv::ROTATE_90_CLOCKWISE + clockwise_turns_ - 1);
      pixels = upright;
    }
    if (pixels.data == image.pixels.data()) return image;
    size_ = pixels.size();
    Image copy = blank_frame();
    pixels.copyTo(as_mat(copy));
    return copy;
  }

  Image blank_frame() const {
    return {std::vector<std::uint8_t>(std::size_t{3} * size_.area()), size_.width, size_.height,
            PixelFormat::bgr};
  }

  cv::VideoCapture capture_;
  bool is_file_ = false;
  double frame_rate_ = 25;
  std::int64_t frame_count_ = 0;
  int clockwise_turns_ = 0;

  cv::Size size_{1, 1};
  std::int64_t frames_ = 0;
  double last_second_ = 0;
  bool has_met_damage_ = false;
};

}  // namespace

std::unique_ptr<VideoReader> open_reader(const VideoAddress& address) {
  auto reader = std::make_unique<Reader>();
  if (!reader->open(address)) return nullptr;
  return reader;
}

}  // namespace gloam::media
