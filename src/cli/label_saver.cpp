#include "cli/label_saver.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/file.h"
#include "base/output.h"
#include "cli/console.h"
#include "data/labels.h"

namespace gloam::cli {
namespace {

/// Each box once, with its best class, and unclipped.
std::string label_lines(const Image& image, std::span<const Detection> detections) {
  const double width = image.width;
  const double height = image.height;
  std::set<std::tuple<float, float, float, float>> seen;
  std::string lines;
  for (const Detection& detection : detections) {
    const Box& box = detection.box;
    if (!seen.emplace(box.left, box.top, box.width, box.height).second) continue;
    lines +=
        fmt::format("{} {:.4f} {:.4f} {:.4f} {:.4f}\n", detection.class_id,
                    (box.left + box.width / 2.0) / width, (box.top + box.height / 2.0) / height,
                    box.width / width, box.height / height);
  }
  return lines;
}

}  // namespace

LabelSaver::LabelSaver(CommandLine& line) : warnings_(print_warning) {
  line.flag("save_labels", saves_, "Write a label file for each image that has none");
  line.flag("overwrite_labels", overwrites_, "The same, but also replace those that exist");
}

void LabelSaver::save(const std::filesystem::path& image_path, const Image& image,
                      std::span<const Detection> detections) {
  if (!saves_ && !overwrites_) return;
  const std::vector<std::filesystem::path> places = data::label_paths(image_path);
  const auto existing = std::ranges::find_if(places, is_present);
  if (existing != places.end() && !overwrites_) {
    warnings_.add({existing->string()},
                  "this label file exists, and is kept; --overwrite_labels replaces it");
    return;
  }
  // A new file goes into the data set's `labels` folder if it has one, or else beside the image.
  const bool has_folder = is_present(places.back().parent_path() / ".");
  const std::filesystem::path& path = existing != places.end() ? *existing
                                      : has_folder             ? places.back()
                                                               : places.front();
  std::error_code absent;
  if (std::filesystem::equivalent(path, image_path, absent)) {
    fail("{} is an image, and would be its own label file; rename it", path.string());
  }
  write_file(path, label_lines(image, detections));
  ++written_;
}

void LabelSaver::summarize() {
  warnings_.summarize();
  if (saves_ || overwrites_) print_note(fmt::format("Wrote {} label file(s)", written_));
}

}  // namespace gloam::cli
