#include "media/video_feed.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>

#include "base/error.h"

namespace gloam::media {

/// What the feed shares with its thread.
class VideoFeed::Decoder {
 public:
  Decoder(VideoAddress address, VideoOpener open, FeedOptions options)
      : address_(std::move(address)), open_(std::move(open)), options_(std::move(options)) {}

  void run() {
    std::exception_ptr failure;
    try {
      decode();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    failure_ = failure;
    has_ended_ = true;
    changed_.notify_all();
  }

  std::optional<Frame> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_stopped_ || has_ended_ || !ready_.empty(); });
    if (is_stopped_) return std::nullopt;
    if (ready_.empty()) {
      if (failure_) std::rethrow_exception(failure_);
      return std::nullopt;
    }
    const std::int64_t step = facts_.is_live ? 1 : options_.skip + 1;
    Frame frame{1 + step * taken_++};
    if (options_.repeats_first) {
      frame.image = ready_.front();
    } else {
      frame.image = std::move(ready_.front());
      ready_.pop_front();
      changed_.notify_all();
    }
    return frame;
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }

  Facts facts() {
    const std::scoped_lock lock(mutex_);
    return facts_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Kind = VideoAddress::Kind;

  static constexpr std::size_t frames_ahead = 3;

  void decode() {
    std::unique_ptr<VideoReader> reader = open_();
    const std::int64_t declared = reader->frame_count();
    const bool is_live = address_.kind != Kind::file && declared == 0;
    {
      const std::scoped_lock lock(mutex_);
      facts_ = {reader->frame_rate() / (options_.skip + 1), declared, is_live};
    }
    if (!read_all(*reader)) return;
    if (decoded_ == 0) {
      fail_at(
          {address_.shown()},
          "no frame can be decoded; the video is empty or damaged, so copy or convert it again");
    }
    // A pipeline that reads no URL has simply ended, and would only play again.
    const bool can_drop =
        address_.kind != Kind::pipeline || address_.text.find("://") != std::string::npos;
    if (is_live && can_drop) {
      reader.reset();
      keep_reconnecting();
    } else if (reader->has_ended_early()) {
      const std::string count =
          declared > decoded_
              ? fmt::format("{} of the {} frames that it declares", decoded_, declared)
              : fmt::format("{} frames", decoded_);
      warn(fmt::format("{} gave {}; it is cut short or damaged, so copy it again", address_.shown(),
                       count));
    }
  }

  void keep_reconnecting() {
    for (int tries = 0; tries < options_.reconnects;) {
      warn(fmt::format("lost {}; reconnecting, try {} of {}", address_.shown(), tries + 1,
                       options_.reconnects));
      if (!pause(options_.first_delay * (1 << std::min(tries++, 5)))) return;
      const std::unique_ptr<VideoReader> reader = try_to_open();
      if (!reader) continue;
      const Clock::time_point connected = Clock::now();
      const std::int64_t before = decoded_;
      if (!read_all(*reader)) return;
      if (decoded_ > before && Clock::now() - connected >= options_.steady_time) tries = 0;
    }
    fail("lost {}, and gave up after {} tries; --reconnects allows more", address_.shown(),
         options_.reconnects);
  }

  std::unique_ptr<VideoReader> try_to_open() const {
    try {
      return open_();
    } catch (const Error&) {
      return nullptr;
    }
  }

  /// Whether more frames are wanted, once the reader has no more.
  bool read_all(VideoReader& reader) {
    while (std::optional<Image> image = reader.read()) {
      if (decoded_++ % (options_.skip + 1) != 0) continue;
      if (!offer(std::move(*image)) || options_.repeats_first) return false;
    }
    return pause({});
  }

  /// False once stopped, as for `pause`.
  bool offer(Image image) {
    std::unique_lock lock(mutex_);
    if (facts_.is_live) {
      facts_.dropped += std::ssize(ready_);
      ready_.clear();
    }
    changed_.wait(lock, [&] { return is_stopped_ || ready_.size() < frames_ahead; });
    ready_.push_back(std::move(image));
    changed_.notify_all();
    return !is_stopped_;
  }

  bool pause(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_for(lock, time, [&] { return is_stopped_; });
  }

  void warn(const std::string& message) const {
    if (options_.on_warning) options_.on_warning(message);
  }

  const VideoAddress address_;
  const VideoOpener open_;
  const FeedOptions options_;
  std::int64_t decoded_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Image> ready_;
  Facts facts_;
  std::int64_t taken_ = 0;
  bool is_stopped_ = false;
  bool has_ended_ = false;
  std::exception_ptr failure_;
};

VideoFeed::VideoFeed(const VideoAddress& address, VideoOpener open, FeedOptions options)
    : decoder_(std::make_shared<Decoder>(address, std::move(open), std::move(options))),
      errand_(std::chrono::seconds(1), [decoder = decoder_] { decoder->run(); }) {}

std::optional<Frame> VideoFeed::next() {
  return decoder_->take();
}

void VideoFeed::stop() {
  decoder_->stop();
}

VideoFeed::Facts VideoFeed::facts() const {
  return decoder_->facts();
}

}  // namespace gloam::media
