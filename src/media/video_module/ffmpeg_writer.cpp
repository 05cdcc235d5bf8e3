#include <cmath>
#include <filesystem>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>

#include "base/error.h"
#include "base/text.h"
#include "media/video_module/codecs.h"

namespace gloam::media {
namespace {

class Writer : public VideoWriter {
 public:
  /// Colour is stored for blocks of 2x2, so an odd side gains a pixel. OpenCV would cut one off.
  bool open(const std::string& name, int backend, int codec, const Image& frame, double rate) {
    size_ = {frame.width, frame.height};
    even_size_ = {frame.width + frame.width % 2, frame.height + frame.height % 2};
    return writer_.open(name, backend, codec, rate, even_size_);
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

/// OpenCV tells of no failed write, so this watches the disk, and reads the file back.
class FileWriter final : public Writer {
 public:
  explicit FileWriter(std::string path) : path_(std::move(path)) {}

  void write(const Image& frame) override {
    Writer::write(frame);
    if (++frames_ % 100 != 0) return;
    std::error_code unknown;
    const std::filesystem::space_info disk = std::filesystem::space(path_, unknown);
    if (disk.capacity > 0 && disk.available == 0) {
      fail("cannot write {}: the disk is full; free some space, or write elsewhere", path_);
    }
  }

  void finish() override {
    Writer::finish();
    constexpr int undecoded = -1;
    cv::VideoCapture written(ffmpeg_path(path_), cv::CAP_FFMPEG, {cv::CAP_PROP_FORMAT, undecoded});
    std::int64_t found = 0;
    while (written.grab()) ++found;
    if (found < frames_) {
      fail("cannot write all of {}; the disk may be full, or limit a file's size", path_);
    }
  }

 private:
  std::string path_;
  std::int64_t frames_ = 0;
};

}  // namespace

std::unique_ptr<VideoWriter> open_file_writer(const std::string& path, const Image& first_frame,
                                              double frame_rate) {
  // MPEG-4 part 2, as Darknet writes: H.264 would take as long as a small network. OpenCV prints
  // a complaint unless the tag is the container's own.
  const bool is_avi = to_lower(path).ends_with(".avi");
  const int codec = is_avi ? cv::VideoWriter::fourcc('D', 'I', 'V', 'X')
                           : cv::VideoWriter::fourcc('m', 'p', '4', 'v');
  // OpenCV states the rate in decimals, and the codec has 16 bits for their numerator.
  const double scale = frame_rate < 65 ? 1000 : frame_rate < 650 ? 100 : 10;
  const double rate = std::max(std::round(frame_rate * scale) / scale, 0.01);
  auto writer = std::make_unique<FileWriter>(path);
  if (!writer->open(ffmpeg_path(path), cv::CAP_FFMPEG, codec, first_frame, rate)) return nullptr;
  return writer;
}

std::unique_ptr<VideoWriter> open_pipeline_writer(const std::string& pipeline,
                                                  const Image& first_frame, double frame_rate) {
  auto writer = std::make_unique<Writer>();
  if (!writer->open(pipeline, cv::CAP_GSTREAMER, 0, first_frame, frame_rate)) return nullptr;
  return writer;
}

}  // namespace gloam::media
