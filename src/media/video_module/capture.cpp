// Cameras and GStreamer's pipelines, through OpenCV.

#include <dlfcn.h>

#include <algorithm>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>

#include "base/error.h"
#include "media/video_module.h"
#include "media/video_module/declared_length.h"
#include "media/video_module/opencv_frame.h"

namespace gloam::media {
namespace {

class CaptureReader final : public VideoReader {
 public:
  bool open(const VideoAddress& address) {
    if (!connect(address)) return false;
    declared_.offer_rate(capture_.get(cv::CAP_PROP_FPS));
    declared_.offer_count(capture_.get(cv::CAP_PROP_FRAME_COUNT));
    return true;
  }

  std::optional<Image> read() override {
    try {
      if (!capture_.grab()) return std::nullopt;
      ++frames_;
      last_second_ = std::max(last_second_, capture_.get(cv::CAP_PROP_POS_MSEC) / 1000);
      return retrieve();
    } catch (const cv::Exception& error) {
      fail("cannot decode frame {} of the video: {}", frames_, error.err);
    }
  }

  double frame_rate() const override { return declared_.frame_rate; }
  std::int64_t frame_count() const override { return declared_.frame_count; }
  bool has_ended_early() const override { return declared_.is_well_past(frames_, last_second_); }

 private:
  /// The back end is always named, or OpenCV would offer the text to each in turn.
  bool connect(const VideoAddress& address) {
    if (address.kind == VideoAddress::Kind::pipeline) {
      return capture_.open(address.text, cv::CAP_GSTREAMER);
    }
    if (!capture_.open(address.text, cv::CAP_V4L2)) return false;
    if (address.width > 0) capture_.set(cv::CAP_PROP_FRAME_WIDTH, address.width);
    if (address.height > 0) capture_.set(cv::CAP_PROP_FRAME_HEIGHT, address.height);
    if (address.frame_rate > 0) capture_.set(cv::CAP_PROP_FPS, address.frame_rate);
    return true;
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
  DeclaredLength declared_;

  cv::Size size_{1, 1};
  std::int64_t frames_ = 0;
  double last_second_ = 0;
};

class PipelineWriter final : public VideoWriter {
 public:
  /// Encoders store colour for blocks of 2x2, so an odd side gains a pixel.
  bool open(const std::string& pipeline, const Image& frame, double rate) {
    size_ = {frame.width, frame.height};
    even_size_ = {frame.width + frame.width % 2, frame.height + frame.height % 2};
    return writer_.open(pipeline, cv::CAP_GSTREAMER, 0, rate, even_size_);
  }

  void write(const Image& frame) override {
    cv::Mat pixels = as_mat(frame);
    if (pixels.size() != size_) cv::resize(pixels, pixels, size_);
    if (size_ != even_size_) {
      cv::copyMakeBorder(pixels, pixels, 0, size_.height % 2, 0, size_.width % 2,
                         cv::BORDER_REPLICATE);
    }
    writer_.write(pixels);
  }

  void finish() override { writer_.release(); }

 private:
  cv::VideoWriter writer_;
  cv::Size size_;
  cv::Size even_size_;
};

/// OpenCV trips GLib's assertions on a faulty pipeline, and no variable turns their text off. GLib
/// is there only if OpenCV was built with GStreamer.
void silence_glib() {
  using Handler = void (*)(const char* domain, int level, const char* message, void* data);
  using Setter = Handler (*)(Handler, void* data);
  if (void* const set = dlsym(RTLD_DEFAULT, "g_log_set_default_handler")) {
    reinterpret_cast<Setter>(set)([](const char*, int, const char*, void*) {}, nullptr);
  }
}

class OpenCvCapture final : public CaptureModule {
 public:
  OpenCvCapture() {
    cv::setNumThreads(0);  // The network's threads fill the cores already.
    silence_glib();
  }

  std::unique_ptr<VideoReader> open(const VideoAddress& address) const override {
    auto reader = std::make_unique<CaptureReader>();
    if (!reader->open(address)) return nullptr;
    return reader;
  }

  std::unique_ptr<VideoWriter> create_pipeline(const std::string& pipeline,
                                               const Image& first_frame,
                                               double frame_rate) const override {
    auto writer = std::make_unique<PipelineWriter>();
    if (!writer->open(pipeline, first_frame, frame_rate)) return nullptr;
    return writer;
  }
};

}  // namespace
}  // namespace gloam::media

const gloam::media::CaptureModule* gloam_capture_module() {
  static const gloam::media::OpenCvCapture instance;
  return &instance;
}
