#include "frontends/cli/darknet/darknet_report.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "core/base/text.h"
#include "media/image/images.h"
#include "media/video/video.h"

namespace gloam::cli {
namespace {

/// Boxes from left to right, each with its best class and then its others.
std::string detection_lines(std::span<const Detection> detections, bool with_boxes) {
  std::vector<Detection> sorted(detections.begin(), detections.end());
  std::ranges::stable_sort(sorted, {}, [](const Detection& d) {
    return std::tuple(d.box.left, d.box.top, d.box.width, d.box.height);
  });
  for (auto best = sorted.begin(); best != sorted.end();) {
    const auto next = std::find_if(best + 1, sorted.end(),
                                   [&](const Detection& d) { return d.box != best->box; });
    std::ranges::sort(best + 1, next, {}, &Detection::class_id);
    best = next;
  }

  std::string lines;
  for (const Detection& d : sorted) {
    lines += fmt::format("{}: {:.0f}%", printable(d.name), 100 * d.score);
    if (with_boxes) {
      lines += box_text(std::round(d.box.left), std::round(d.box.top), std::round(d.box.width),
                        std::round(d.box.height));
    }
    lines += '\n';
  }
  return lines;
}

}  // namespace

std::string head_lines(const Network& network) {
  std::string lines;
  for (const Head& head : network.heads) {
    using Kind = Head::Kind;
    // Darknet has no such line for these.
    if (head.kind == Kind::detection || head.kind == Kind::anchor_free) continue;
    const int darknet_type = head.kind == Kind::region ? 27 : head.kind == Kind::yolo ? 28 : 29;
    lines += fmt::format(" Detection layer: {} - type = {} \n", head.layer, darknet_type);
  }
  return lines;
}

std::string timing_line(const std::string& path, double milliseconds) {
  return fmt::format("{}: Predicted in {:f} milli-seconds.\n", printable(path), milliseconds);
}

void declare_wording(CommandLine& line, Wording& wording) {
  const std::vector<std::string> forks{"alexeyab", "pjreddie", "hank-ai"};
  line.choice(
      "format", forks, [&wording](std::size_t index) { wording = static_cast<Wording>(index); },
      fmt::format("The fork whose lines to print (default: {})", forks[static_cast<int>(wording)]));
}

std::string seconds_line(const std::string& path, double milliseconds) {
  return fmt::format("{}: Predicted in {:f} seconds.\n", printable(path), milliseconds / 1e3);
}

std::string image_lines(Wording wording, const std::string& path, double milliseconds,
                        std::span<const Detection> detections, bool with_boxes) {
  if (wording != Wording::hank_ai) {
    return (wording == Wording::alexeyab ? timing_line : seconds_line)(path, milliseconds) +
           detection_lines(detections, with_boxes);
  }
  const auto whole = [](float pixels) { return std::llround(pixels); };
  std::string lines;
  for (const Detection& d : detections) {
    lines +=
        fmt::format("{}\tc={:f}%\tx={}\ty={}\tw={}\th={}\n", printable(d.name), 100 * d.score,
                    whole(d.box.left), whole(d.box.top), whole(d.box.width), whole(d.box.height));
  }
  return lines;
}

std::string box_text(double left, double top, double width, double height) {
  return fmt::format("\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})",
                     left, top, width, height);
}

void check_result_path(std::string_view flag, const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (media::has_image_extension(path) || media::has_video_extension(path) || extension == ".cfg" ||
      extension == ".weights" || extension == ".data" || extension == ".names") {
    throw UsageError(fmt::format(
        "{} would write JSON to {}; give a name such as result.json, or {}", flag, path.string(),
        media::has_video_extension(path) ? "-out_filename for the video"
                                         : "--output FOLDER for the images"));
  }
}

}  // namespace gloam::cli
