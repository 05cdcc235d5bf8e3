#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/darknet_report.h"
#include "cli/video_settings.h"
#include "media/http.h"
#include "media/video.h"
#include "media/video_analysis.h"

namespace gloam::cli {

/// Everywhere that a frame goes but stdout: files, streams and the window. However a run ends, the
/// files are left whole.
class VideoOutputs {
 public:
  /// Throws Error for whatever can be seen to fail. The settings must outlive this.
  VideoOutputs(const VideoSettings& settings, bool may_show);

  /// Draws on the frame.
  void add(media::AnalysedFrame& frame, double frame_rate);
  /// False once the user has closed the window.
  bool poll() { return !window_ || window_->poll(); }
  /// Throws Error if the video was not written in full.
  void finish();

 private:
  void prepare_files();
  void refuse_to_replace_source(const std::string& path) const;
  void open_streams();
  void open_window();
  void add_records(const media::AnalysedFrame& frame);
  void add_picture(media::AnalysedFrame& frame, double frame_rate);

  const VideoSettings& settings_;
  media::VideoAddress source_;
  std::string video_path_;

  // The files are closed first, since the streams may wait a moment for their peers.
  std::unique_ptr<media::Broadcast> json_stream_;
  std::unique_ptr<media::Broadcast> mjpeg_stream_;
  std::unique_ptr<media::Outlet> posts_;
  bool has_posted_ = false;
  std::unique_ptr<media::Window> window_;
  std::optional<ResultFile> json_file_;
  std::unique_ptr<media::VideoWriter> video_;
};

}  // namespace gloam::cli
