#include <cstdarg>
#include <cstdlib>

#include "media/video_module.h"
#include "media/video_module/ffmpeg.h"

namespace gloam::media {
namespace {

thread_local int complaints = 0;

void count_and_log(void* source, int level, const char* format, std::va_list arguments) {
  const bool is_demuxer = source && *static_cast<const AVClass**>(source) == avformat_get_class();
  if (is_demuxer && level <= AV_LOG_ERROR) ++complaints;
  av_log_default_callback(source, level, format, arguments);
}

class FfmpegVideo final : public VideoModule {
 public:
  FfmpegVideo() {
    // Its messages would repeat ours, and show passwords. Darknet's users know OpenCV's variable.
    const char* const level = std::getenv("OPENCV_FFMPEG_LOGLEVEL");
    av_log_set_level(level ? static_cast<int>(std::strtol(level, nullptr, 10)) : AV_LOG_QUIET);
    av_log_set_callback(count_and_log);
    avformat_network_init();
  }

  std::unique_ptr<VideoReader> open(const VideoAddress& address) const override {
    return open_reader(address);
  }

  std::unique_ptr<VideoWriter> create(const std::string& path, const Image& first_frame,
                                      double frame_rate) const override {
    return open_writer(path, first_frame, frame_rate);
  }
};

}  // namespace

int demuxer_complaints() {
  return complaints;
}

}  // namespace gloam::media

const gloam::media::VideoModule* gloam_video_module() {
  static const gloam::media::FfmpegVideo instance;
  return &instance;
}
