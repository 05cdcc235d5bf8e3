#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/system.h"
#include "media/module/c_pointer.h"
#include "media/module/raster.h"
#include "media/video_module/bgr_converter.h"
#include "media/video_module/declared_length.h"
#include "media/video_module/ffmpeg.h"

namespace gloam::media {
namespace {

using Clock = std::chrono::steady_clock;

/// A stream that gives no frame for this long has dropped.
constexpr std::chrono::seconds longest_silence{10};
constexpr int most_damaged_in_a_row = 250;
/// Each of a decoder's threads holds a frame back, which is lag.
constexpr int most_decoding_threads = 4;

double seconds_of(std::int64_t input_time) {
  return input_time == AV_NOPTS_VALUE ? 0 : static_cast<double>(input_time) / AV_TIME_BASE;
}

const std::uint8_t* display_matrix_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 102)
  const AVPacketSideData* const data =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  return data ? data->data : nullptr;
#else
  return av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
}

/// A player shows the point (x, y) at (ax + cy, bx + dy).
Turn turn_of(const AVStream& stream) {
  const std::uint8_t* const stored = display_matrix_of(stream);
  if (!stored) return {};
  std::array<std::int32_t, 5> matrix{};
  std::memcpy(matrix.data(), stored, sizeof(matrix));
  const auto [a, b, perspective, c, d] = matrix;
  if (std::llabs(b) > std::llabs(a)) return {true, c < 0, b < 0};
  return {false, a < 0, d < 0};
}

bool is_moving_picture(const AVStream* track) {
  return track->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         (track->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

class Reader final : public VideoReader {
 public:
  explicit Reader(const VideoAddress& address)
      : is_file_(address.kind == VideoAddress::Kind::file) {
    renew_deadline();
    if (is_file_) {
      connect_to_file(address.text);
    } else {
      connect(address.text);
    }
    open_decoder();
    read_declarations();
  }

  std::optional<Image> read() override {
    renew_deadline();
    for (int failures = 0; failures < most_damaged_in_a_row;) {
      int status = avcodec_receive_frame(decoder_.get(), frame_.get());
      if (status >= 0) return take_frame();
      if (status == AVERROR_EOF) break;
      if (status == AVERROR(EAGAIN)) {
        // Without a packet, the decoder gives up the frames that it holds back.
        status = avcodec_send_packet(decoder_.get(), next_packet() ? packet_.get() : nullptr);
      }
      if (status < 0) {
        has_met_damage_ = true;
        ++failures;
      }
    }
    return std::nullopt;
  }

  double frame_rate() const override { return declared_.frame_rate; }
  std::int64_t frame_count() const override { return declared_.frame_count; }

  bool has_ended_early() const override {
    return has_met_damage_ || declared_.is_well_past(packets_, last_second_);
  }

 private:
  /// Once a stream has dropped, the frames that were held back earn it no more time.
  void renew_deadline() {
    if (!is_file_ && !has_dropped_) deadline_ = Clock::now() + longest_silence;
  }

  bool is_overdue() { return has_dropped_ = Clock::now() > deadline_; }

  void connect_to_file(const std::string& path) {
    if (path.find('%') == std::string::npos) return connect(ffmpeg_path(path));
    // FFmpeg might take the name for a pattern of numbered pictures, so it gets another.
    const CPointer<std::FILE, std::fclose> file(std::fopen(path.c_str(), "rb"));
    if (!file) fail_to_connect(AVERROR(errno));
    connect(fmt::format("/dev/fd/{}", fileno(file.get())));
  }

  void connect(const std::string& url) {
    AVFormatContext* input = allocated(avformat_alloc_context());
    input->interrupt_callback = {
        [](void* reader) { return int{static_cast<Reader*>(reader)->is_overdue()}; }, this};
    // As OpenCV does, so that the settings of a camera that Darknet reads still hold.
    const char* const settings = std::getenv("OPENCV_FFMPEG_CAPTURE_OPTIONS");
    AVDictionary* options = nullptr;
    av_dict_parse_string(&options, settings ? settings : "rtsp_flags;prefer_tcp", ";", "|", 0);
    int status = avformat_open_input(&input, url.c_str(), nullptr, &options);
    av_dict_free(&options);
    input_.reset(input);
    if (status >= 0) status = avformat_find_stream_info(input, nullptr);
    if (status < 0) fail_to_connect(status);
  }

  [[noreturn]] void fail_to_connect(int status) const {
    if (has_dropped_) fail("it was silent for {} s", longest_silence.count());
    if (status == AVERROR_INVALIDDATA || status == AVERROR_EOF) {
      fail("its format is unknown, or it is cut short or damaged");
    }
    fail("{}", ffmpeg_error(status));
  }

  void open_decoder() {
    const std::span tracks(input_->streams, input_->nb_streams);
    const auto first = std::ranges::find_if(tracks, is_moving_picture);
    if (first == tracks.end()) fail("it has no track of pictures");
    stream_ = *first;
    const AVCodec* const codec = avcodec_find_decoder(stream_->codecpar->codec_id);
    if (!codec) fail("its codec is unknown to the installed FFmpeg");
    decoder_.reset(allocated(avcodec_alloc_context3(codec)));
    int status = avcodec_parameters_to_context(decoder_.get(), stream_->codecpar);
    decoder_->thread_count = std::min(physical_cores(), most_decoding_threads);
    if (status >= 0) status = avcodec_open2(decoder_.get(), codec, nullptr);
    if (status < 0) fail("the {} decoder refuses it ({})", codec->name, ffmpeg_error(status));
  }

  void read_declarations() {
    turn_ = turn_of(*stream_);
    declared_.offer_rate(av_q2d(av_guess_frame_rate(input_.get(), stream_, nullptr)));
    // The mean, where it is known, keeps the duration of a video whose rate varies.
    declared_.offer_rate(av_q2d(stream_->avg_frame_rate));
    declared_.offer_count(seconds_of(input_->duration) * declared_.frame_rate);
    declared_.offer_count(static_cast<double>(stream_->nb_frames));
  }

  /// Of the video's track. False at the end, which some formats report as they do damage.
  bool next_packet() {
    for (int failures = 0; failures < most_damaged_in_a_row;) {
      av_packet_unref(packet_.get());
      const int earlier_complaints = demuxer_complaints();
      const int status = av_read_frame(input_.get(), packet_.get());
      if (demuxer_complaints() > earlier_complaints) has_met_damage_ = true;
      if (status == AVERROR(EAGAIN) && !is_overdue()) continue;
      if (status == AVERROR_EOF || (status < 0 && !is_file_)) break;
      if (status < 0) {
        ++failures;
        continue;
      }
      has_met_damage_ |= failures > 0;
      note_time();
      // An empty packet would tell the decoder that the video has ended.
      if (packet_->stream_index != stream_->index || packet_->size == 0) continue;
      ++packets_;
      return true;
    }
    return false;
  }

  /// Every track counts, because the declared duration is that of the longest.
  void note_time() {
    const AVStream& track = *input_->streams[packet_->stream_index];
    const std::int64_t time = std::max(packet_->pts, packet_->dts);
    if (time == AV_NOPTS_VALUE) return;
    // A subtitle lasts long, and Matroska's duration counts from 0, wherever the video starts.
    const double ticks = static_cast<double>(time) + static_cast<double>(packet_->duration);
    const bool is_matroska = std::string_view(input_->iformat->name).starts_with("matroska");
    const double start = is_matroska ? 0 : seconds_of(input_->start_time);
    const double end = ticks * av_q2d(track.time_base) - start;
    last_second_ = std::max(last_second_, end - 1 / declared_.frame_rate);
  }

  Image take_frame() {
    const AVFrame& frame = *frame_;
    has_met_damage_ |= frame.decode_error_flags != 0;
    return turned(converter_.convert({frame.data, frame.linesize, frame.width, frame.height,
                                      static_cast<AVPixelFormat>(frame.format)},
                                     frame.width, frame.height),
                  turn_);
  }

  bool is_file_;
  /// When FFmpeg's waits give up. Closing the input may wait too, so this outlives it.
  Clock::time_point deadline_ = Clock::time_point::max();
  bool has_dropped_ = false;
  std::unique_ptr<AVFormatContext, FreeByAddress<avformat_close_input>> input_;
  AVStream* stream_ = nullptr;
  CodecPointer decoder_;
  PacketPointer packet_{allocated(av_packet_alloc())};
  FramePointer frame_{allocated(av_frame_alloc())};
  BgrConverter converter_;

  DeclaredLength declared_;
  Turn turn_;

  std::int64_t packets_ = 0;
  double last_second_ = 0;
  bool has_met_damage_ = false;
};

}  // namespace

std::unique_ptr<VideoReader> open_reader(const VideoAddress& address) {
  return std::make_unique<Reader>(address);
}

}  // namespace gloam::media
