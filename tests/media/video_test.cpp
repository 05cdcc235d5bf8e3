#include <gmock/gmock.h>

#include <latch>
#include <thread>

#include "base/error.h"
#include "media/video_analysis.h"
#include "support/files.h"

namespace gloam::test {
namespace {

using namespace std::chrono_literals;
using media::VideoAddress;

/// Its frames are as wide as `next` says; 0 ends them.
class ScriptedReader final : public media::VideoReader {
 public:
  explicit ScriptedReader(std::function<int()> next) : next_(std::move(next)) {}

  std::optional<Image> read() override {
    const int width = next_();
    return width == 0 ? std::nullopt : std::optional(Image{.width = width});
  }
  double frame_rate() const override { return 25; }
  std::int64_t frame_count() const override { return 0; }
  bool has_ended_early() const override { return false; }

 private:
  std::function<int()> next_;
};

media::VideoOpener playing(const std::function<int()>& next) {
  return [=] { return std::make_unique<ScriptedReader>(next); };
}

int next_width(media::VideoFeed& feed) {
  return feed.next().value_or(media::Frame{}).image.width;
}

VideoAddress live_address() {
  return {VideoAddress::Kind::camera, "the camera"};
}

TEST(VideoFeed, GivesALiveVideosNewestFrameAndCountsTheRest) {
  std::latch is_first_taken(1);
  std::latch are_all_sent(1);
  int sent = 0;
  const auto next = [&] {
    if (sent == 1) is_first_taken.wait();
    if (sent < 10) return ++sent;
    are_all_sent.count_down();
    return 0;
  };
  media::VideoFeed feed(live_address(), playing(next), {.reconnects = 0});
  EXPECT_EQ(next_width(feed), 1);
  is_first_taken.count_down();
  are_all_sent.wait();
  EXPECT_EQ(next_width(feed), 10);
  EXPECT_EQ(feed.facts().dropped, 8);
  EXPECT_THAT(error_of([&] { feed.next(); }), testing::HasSubstr("lost the camera"));
}

TEST(VideoFeed, CountsItsTriesAfreshAfterASteadyConnection) {
  const auto connections_made = [](std::chrono::milliseconds steady_time) {
    int connections = 0;
    const auto open = [&] {
      if (++connections > 10) fail("refused");
      return playing([left = 2]() mutable { return --left; })();
    };
    media::VideoFeed feed(live_address(), open,
                          {.reconnects = 3, .steady_time = steady_time, .first_delay = 0ms});
    const auto take_all = [&] {
      while (feed.next()) {
      }
    };
    EXPECT_THAT(error_of(take_all), testing::HasSubstr("gave up after 3 tries"));
    return connections;
  };
  EXPECT_EQ(connections_made(1h), 1 + 3);
  EXPECT_EQ(connections_made(0ms), 10 + 3);
}

TEST(VideoAnalysis, KeepsTheOrderOfResultsAndOfAnError) {
  media::VideoFeed feed({}, playing([sent = 0]() mutable { return ++sent; }), {});
  const auto analyse = [](const Image& frame) {
    std::this_thread::sleep_for(300us * (frame.width % 3));
    if (frame.width == 40) fail("frame 40 overflowed");
    return std::vector<Detection>{{.class_id = frame.width}};
  };
  media::VideoAnalysis analysis(feed, {analyse, analyse, analyse});
  for (int number = 1; number < 40; ++number) {
    const media::AnalysedFrame frame = analysis.next().value_or(media::AnalysedFrame{});
    EXPECT_EQ(frame.number, number);
    EXPECT_EQ(frame.detections.at(0).class_id, number);
  }
  EXPECT_EQ(error_of([&] { analysis.next(); }), "frame 40 overflowed");
}

TEST(VideoAddress, HidesPasswords) {
  const std::pair<const char*, const char*> cases[] = {
      {"rtsp://admin:p@ss/w=rd@cam:554/1", "rtsp://***@cam:554/1"},
      {"rtsp://admin:a?b@cam/1", "rtsp://***@cam/1"},
      {"http://cam/v.cgi?user=me&PWD=a@b&size=2", "http://cam/v.cgi?user=me&PWD=***&size=2"},
      {"rtsp://cam/user=me_password=x_channel=1", "rtsp://cam/user=me_password=***"},
      {"rtspsrc location=rtsp://a:b@cam ! appsink", "rtspsrc location=rtsp://***@cam ! appsink"},
      {"rtsp://cam/stream?channel=1", "rtsp://cam/stream?channel=1"}};
  for (const auto& [written, shown] : cases) EXPECT_EQ(VideoAddress::parse(written).shown(), shown);
}

}  // namespace
}  // namespace gloam::test
