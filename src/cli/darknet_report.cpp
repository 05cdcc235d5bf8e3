#include "cli/darknet_report.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <system_error>
#include <tuple>
#include <vector>

#include "api/model_data.h"
#include "cli/console.h"
#include "cli/json.h"

namespace gloam::cli {

std::string head_lines(const Model& model) {
  std::string lines;
  for (const darknet::Head& head : detail::ModelData::of(model)->darknet.network.heads) {
    using Kind = darknet::Head::Kind;
    if (head.kind == Kind::detection) continue;  // Darknet has no such line for it
    const int darknet_type = head.kind == Kind::region ? 27 : head.kind == Kind::yolo ? 28 : 29;
    lines += fmt::format(" Detection layer: {} - type = {} \n", head.layer, darknet_type);
  }
  return lines;
}

std::string timing_line(const std::string& path, double milliseconds) {
  return fmt::format("{}: Predicted in {:f} milli-seconds.\n", printable(path), milliseconds);
}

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
      lines +=
          fmt::format("\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})",
                      std::round(d.box.left), std::round(d.box.top), std::round(d.box.width),
                      std::round(d.box.height));
    }
    lines += '\n';
  }
  return lines;
}

ResultFile::ResultFile(const std::string& path)
    : path_(path), stream_(path, std::ios::binary), is_pipe_(stream_ && stream_.tellp() < 0) {
  append("[\n");
}

ResultFile::~ResultFile() {
  if (is_pipe_) stream_ << closing;
}

/// Closes the array after each piece and then steps back, so that a file is always valid.
void ResultFile::append(const std::string& text) {
  stream_ << text << (is_pipe_ ? "" : closing) << std::flush;
  if (!is_pipe_) stream_.seekp(-std::ssize(closing), std::ios::cur);
  if (!stream_) fail("cannot write {}: {}", path_, std::generic_category().message(errno));
}

void ResultFile::add_frame(const std::string& image_path, const Image& image,
                           std::span<const Detection> detections) {
  constexpr float least_score = 0.005F;
  std::string objects;
  for (const Detection& d : detections) {
    if (d.score <= least_score) continue;
    const double width = image.width;
    const double height = image.height;
    objects += fmt::format(
        R"({}  {{"class_id":{}, "name":{}, "relative_coordinates":)"
        R"({{"center_x":{:f}, "center_y":{:f}, "width":{:f}, "height":{:f}}}, "confidence":{:f}}})",
        objects.empty() ? "" : ", \n", d.class_id, json_string(d.name),
        (d.box.left + d.box.width / 2.0) / width, (d.box.top + d.box.height / 2.0) / height,
        d.box.width / width, d.box.height / height, d.score);
  }
  ++frames_;
  append(fmt::format("{}{{\n \"frame_id\":{}, \n \"filename\":{}, \n \"objects\": [ \n{}\n ] \n}}",
                     frames_ == 1 ? "" : ", \n", frames_, json_string(image_path), objects));
}

}  // namespace gloam::cli
