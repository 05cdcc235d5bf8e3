#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include <memory>
#include <string>

#include "media/video.h"

/// `VideoModule` documents the functions that it passes on.
namespace gloam::media {

std::unique_ptr<VideoReader> open_reader(const VideoAddress& address);
std::unique_ptr<VideoWriter> open_writer(const std::string& path, const Image& first_frame,
                                         double frame_rate);

/// How many errors FFmpeg's demuxers have logged on this thread. Some skip a damaged part of a file
/// with no other sign.
int demuxer_complaints();

template <auto Free>
struct FreeByAddress {
  void operator()(auto* object) const { Free(&object); }
};

using CodecPointer = std::unique_ptr<AVCodecContext, FreeByAddress<avcodec_free_context>>;
using FramePointer = std::unique_ptr<AVFrame, FreeByAddress<av_frame_free>>;
using PacketPointer = std::unique_ptr<AVPacket, FreeByAddress<av_packet_free>>;

template <class T>
T* allocated(T* object) {
  if (!object) throw std::bad_alloc();
  return object;
}

/// Otherwise FFmpeg would take what comes before a colon for a protocol.
inline std::string ffmpeg_path(const std::string& path) {
  return "file:" + path;
}

inline std::string ffmpeg_error(int code) {
  char text[AV_ERROR_MAX_STRING_SIZE] = {};
  return av_make_error_string(text, sizeof(text), code);
}

}  // namespace gloam::media
