#pragma once

#include <memory>
#include <string>

#include "media/video.h"

namespace gloam::media {

/// What libgloam-video.so does, for files and URLs.
class VideoModule {
 public:
  virtual ~VideoModule() = default;

  /// Its Error gives only the cause, since the address may hold a password.
  virtual std::unique_ptr<VideoReader> open(const VideoAddress& address) const = 0;
  virtual std::unique_ptr<VideoWriter> create(const std::string& path, const Image& first_frame,
                                              double frame_rate) const = 0;
};

/// What libgloam-capture.so does, for cameras and pipelines. Each function returns null if OpenCV
/// refuses, since it gives no reason; the caller words the message.
class CaptureModule {
 public:
  virtual ~CaptureModule() = default;

  virtual std::unique_ptr<VideoReader> open(const VideoAddress& address) const = 0;
  virtual std::unique_ptr<VideoWriter> create_pipeline(const std::string& pipeline,
                                                       const Image& first_frame,
                                                       double frame_rate) const = 0;
};

/// What libgloam-window.so does. It is apart so that a machine without a display loads no toolkit.
class WindowModule {
 public:
  virtual ~WindowModule() = default;

  /// Null if the display does not answer.
  virtual std::unique_ptr<Window> open(const std::string& title, bool is_fullscreen) const = 0;
};

}  // namespace gloam::media

/// Each is its module's only symbol. The objects live as long as the process.
extern "C" __attribute__((visibility("default"))) const gloam::media::VideoModule*
gloam_video_module();
extern "C" __attribute__((visibility("default"))) const gloam::media::CaptureModule*
gloam_capture_module();
extern "C" __attribute__((visibility("default"))) const gloam::media::WindowModule*
gloam_window_module();
