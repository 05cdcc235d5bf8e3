#include <dlfcn.h>

#include <opencv2/core.hpp>

#include "media/video_module.h"
#include "media/video_module/codecs.h"

namespace gloam::media {
namespace {

/// OpenCV trips GLib's assertions on a faulty pipeline, and no variable turns their text off. GLib
/// is there only if OpenCV was built with GStreamer.
void silence_glib() {
  using Handler = void (*)(const char* domain, int level, const char* message, void* data);
  using Setter = Handler (*)(Handler, void* data);
  if (void* const set = dlsym(RTLD_DEFAULT, "g_log_set_default_handler")) {
    reinterpret_cast<Setter>(set)([](const char*, int, const char*, void*) {}, nullptr);
  }
}

class OpenCvVideo final : public VideoModule {
 public:
  OpenCvVideo() {
    cv::setNumThreads(0);  // The network's threads fill the cores already.
    silence_glib();
  }

  std::unique_ptr<VideoReader> open(const VideoAddress& address) const override {
    return open_reader(address);
  }

  std::unique_ptr<VideoWriter> create_file(const std::string& path, const Image& first_frame,
                                           double frame_rate) const override {
    return open_file_writer(path, first_frame, frame_rate);
  }

  std::unique_ptr<VideoWriter> create_pipeline(const std::string& pipeline,
                                               const Image& first_frame,
                                               double frame_rate) const override {
    return open_pipeline_writer(pipeline, first_frame, frame_rate);
  }
};

}  // namespace
}  // namespace gloam::media

const gloam::media::VideoModule* gloam_video_module() {
  static const gloam::media::OpenCvVideo instance;
  return &instance;
}
