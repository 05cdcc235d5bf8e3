#include <libyuv/convert.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "media/module/c_pointer.h"
#include "media/video_module/bgr_converter.h"
#include "media/video_module/ffmpeg.h"

namespace gloam::media {
namespace {

/// MPEG-4 has 13 bits for a side, which is even here, and 16 for a frame rate's numerator.
constexpr int longest_side = 8190;
constexpr int largest_rate_term = 65535;
/// The finest that OpenCV's writer, and so Darknet's, uses.
constexpr int quantiser = 3;
constexpr int frames_between_keys = 48;

void close_output(AVFormatContext* output) {
  avio_closep(&output->pb);
  avformat_free_context(output);
}

/// Writes MPEG-4 part 2, as Darknet does: H.264 would take as long as a small network.
class Writer final : public VideoWriter {
 public:
  Writer(std::string path, const Image& first_frame, double frame_rate)
      : path_(std::move(path)), width_(first_frame.width), height_(first_frame.height) {
    if (std::max(width_, height_) > longest_side) {
      fail("cannot write {} as MPEG-4 of {}x{}; a side may have up to {} pixels", path_, width_,
           height_, longest_side);
    }
    const std::string url = ffmpeg_path(path_);
    AVFormatContext* output = nullptr;
    check_start(avformat_alloc_output_context2(&output, nullptr, nullptr, url.c_str()));
    output_.reset(output);
    open_encoder(av_d2q(std::max(frame_rate, 0.01), largest_rate_term));
    add_stream();
    check_start(avio_open(&output_->pb, url.c_str(), AVIO_FLAG_WRITE));
    check_start(avformat_write_header(output_.get(), nullptr));
  }

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() override { complete(); }

  void write(const Image& frame) override {
    if (frame.width == width_ && frame.height == height_) {
      fill_frame(frame);
    } else {
      const std::array<const std::uint8_t*, 4> planes{frame.pixels.data()};
      const std::array<int, 4> row_bytes{3 * frame.width};
      fill_frame(scaler_.convert(
          {planes.data(), row_bytes.data(), frame.width, frame.height, AV_PIX_FMT_BGR24}, width_,
          height_));
    }
    check_written(encode(frame_.get()));
  }

  void finish() override { check_written(complete()); }

 private:
  void check_start(int status) const {
    if (status < 0) fail("cannot write {}: {}", path_, ffmpeg_error(status));
  }

  void check_written(int status) const {
    if (status >= 0) return;
    fail("cannot write all of {}: {}; free some space, or write elsewhere", path_,
         ffmpeg_error(status));
  }

  void open_encoder(AVRational rate) {
    const AVCodec* const codec = avcodec_find_encoder(AV_CODEC_ID_MPEG4);
    if (!codec) check_start(AVERROR_ENCODER_NOT_FOUND);
    encoder_.reset(allocated(avcodec_alloc_context3(codec)));
    // Colour is stored for blocks of 2x2, so an odd side gains a pixel.
    encoder_->width = width_ + width_ % 2;
    encoder_->height = height_ + height_ % 2;
    encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder_->framerate = rate;
    encoder_->time_base = av_inv_q(rate);
    encoder_->gop_size = frames_between_keys;
    encoder_->flags |= AV_CODEC_FLAG_QSCALE;
    encoder_->global_quality = quantiser * FF_QP2LAMBDA;
    if (output_->oformat->flags & AVFMT_GLOBALHEADER) {
      encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    }
    check_start(avcodec_open2(encoder_.get(), codec, nullptr));
  }

  void add_stream() {
    stream_ = allocated(avformat_new_stream(output_.get(), nullptr));
    stream_->time_base = encoder_->time_base;
    stream_->avg_frame_rate = encoder_->framerate;
    check_start(avcodec_parameters_from_context(stream_->codecpar, encoder_.get()));
    // More players know Darknet's tag than FFmpeg's own.
    if (std::string_view(output_->oformat->name) == "avi") {
      stream_->codecpar->codec_tag = MKTAG('D', 'I', 'V', 'X');
    }
  }

  void fill_frame(const Image& image) {
    // The encoder may still hold the last frame's planes, so each frame gets new ones.
    AVFrame& frame = *frame_;
    av_frame_unref(&frame);
    frame.format = encoder_->pix_fmt;
    frame.width = encoder_->width;
    frame.height = encoder_->height;
    frame.quality = encoder_->global_quality;
    frame.pts = frames_++;
    if (av_frame_get_buffer(&frame, 0) < 0) throw std::bad_alloc();

    // swscale takes five times as long. What libyuv calls RGB24 has blue first.
    std::uint8_t* const luma = frame.data[0];
    const std::ptrdiff_t stride = frame.linesize[0];
    libyuv::RGB24ToI420(image.pixels.data(), 3 * width_, luma, frame.linesize[0], frame.data[1],
                        frame.linesize[1], frame.data[2], frame.linesize[2], width_, height_);
    for (int y = 0; y < height_ && width_ < frame.width; ++y) {
      luma[y * stride + width_] = luma[y * stride + width_ - 1];
    }
    if (height_ < frame.height) {
      std::copy_n(luma + (height_ - 1) * stride, frame.width, luma + height_ * stride);
    }
  }

  /// Without a frame, it writes what the encoder has held back.
  int encode(const AVFrame* frame) {
    int status = avcodec_send_frame(encoder_.get(), frame);
    while (status >= 0) {
      status = avcodec_receive_packet(encoder_.get(), packet_.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return 0;
      if (status < 0) break;
      packet_->duration = 1;
      av_packet_rescale_ts(packet_.get(), encoder_->time_base, stream_->time_base);
      status = av_interleaved_write_frame(output_.get(), packet_.get());
    }
    return status;
  }

  /// Takes every step even after a failure, since the frames before it may then still play.
  int complete() {
    if (!output_->pb) return 0;
    return std::min({encode(nullptr), av_write_trailer(output_.get()), avio_closep(&output_->pb)});
  }

  std::string path_;
  int width_;
  int height_;
  std::int64_t frames_ = 0;

  CPointer<AVFormatContext, close_output> output_;
  AVStream* stream_ = nullptr;
  CodecPointer encoder_;
  FramePointer frame_{allocated(av_frame_alloc())};
  PacketPointer packet_{allocated(av_packet_alloc())};
  BgrConverter scaler_;
};

}  // namespace

std::unique_ptr<VideoWriter> open_writer(const std::string& path, const Image& first_frame,
                                         double frame_rate) {
  return std::make_unique<Writer>(path, first_frame, frame_rate);
}

}  // namespace gloam::media
