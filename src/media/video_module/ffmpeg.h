#pragma once

#include <cstdint>
#include <memory>
#include <opencv2/core.hpp>
#include <string>

#include "media/video.h"

/// `VideoModule` documents the functions that it passes on.
namespace gloam::media {

std::unique_ptr<VideoReader> open_reader(const VideoAddress& address);

std::unique_ptr<VideoWriter> open_file_writer(const std::string& path, const Image& first_frame,
                                              double frame_rate);
std::unique_ptr<VideoWriter> open_pipeline_writer(const std::string& pipeline,
                                                  const Image& first_frame, double frame_rate);

/// Otherwise FFmpeg would take what comes before a colon for a protocol.
inline std::string ffmpeg_path(const std::string& path) {
  return "file:" + path;
}

/// A frame's own pixels.
inline cv::Mat as_mat(const Image& frame) {
  return {frame.height, frame.width, CV_8UC3, const_cast<std::uint8_t*>(frame.pixels.data())};
}

}  // namespace gloam::media
