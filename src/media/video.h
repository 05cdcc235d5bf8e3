#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "gloam/pixels.h"
#include "media/video_address.h"

/// Video in and out, one frame at a time. Frames are `bgr`, as the decoder gives them.
namespace gloam::media {

class VideoReader {
 public:
  virtual ~VideoReader() = default;

  /// The next frame, upright. Nothing at the end, or where a stream has fallen silent.
  virtual std::optional<Image> read() = 0;

  /// In frames a second; 25 if the video does not say.
  virtual double frame_rate() const = 0;
  /// What the video declares, which some formats only estimate. 0 if it declares no end.
  virtual std::int64_t frame_count() const = 0;
  /// At the end: whether that came well before the declared one, or damage was met on the way.
  virtual bool has_ended_early() const = 0;
};

/// Connects to one video each time it is called, from any thread. It throws an Error that names
/// the video and the cause.
using VideoOpener = std::function<std::unique_ptr<VideoReader>()>;

/// Throws Error at once if the file or camera is absent. Call it before starting threads: it sets
/// the environment variables that keep OpenCV and its libraries quiet.
VideoOpener video_opener(const VideoAddress& address);

/// Its destructor completes the file too, but tells of no failure.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  /// A frame of another size than the first is scaled to that.
  virtual void write(const Image& frame) = 0;
  /// Throws Error unless the file holds every frame.
  virtual void finish() = 0;
};

/// Whether a video's destination is a GStreamer pipeline, and not a file.
bool is_output_pipeline(const std::string& destination);

/// Throws Error unless a video can be written there. It makes the folder, and leaves the file be.
void prepare_video_file(const std::filesystem::path& path);

/// For a file that has been prepared, or a pipeline.
std::unique_ptr<VideoWriter> create_video(const std::string& destination, const Image& first_frame,
                                          double frame_rate);

/// For the main thread alone.
class Window {
 public:
  virtual ~Window() = default;

  virtual void show(const Image& frame) = 0;
  /// Handles events without waiting. False once the user has closed it, or pressed Esc or Q.
  virtual bool poll() = 0;
};

/// Null if there is no display, which costs no time. Throws Error if there is one that fails.
std::unique_ptr<Window> open_window(const std::string& title, bool is_fullscreen);

}  // namespace gloam::media
