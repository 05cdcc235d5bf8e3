#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_arguments.h"
#include "darknet/data_file.h"
#include "eval/anchor_cloud.h"
#include "media/images.h"
#include "runtime/settings.h"

namespace gloam::cli {
namespace {

/// What anchors are wanted for. A number is 0 until it is known.
struct AnchorRequest {
  int count = 0;
  int width = 0;
  int height = 0;
  int classes = 0;
  bool letter_box = false;

  /// Fills in what no flag has given.
  void complete_from(const darknet::Model& model) {
    const darknet::Head& head = data::last_head(model);
    const darknet::Section& section = model.cfg.layers[head.layer];
    if (head.kind == darknet::Head::Kind::detection) {
      fail_at(section.where(),
              "[detection] has no anchors; give the cfg of a [yolo] or [region] network");
    }
    // The anchors of a [region] are in cells of its grid.
    const bool in_cells = head.kind == darknet::Head::Kind::region;
    const Shape& units =
        in_cells ? model.network.graph[head.input].shape : model.network.input_shape();
    if (count == 0) count = section.integer("num", 1);
    if (width == 0) width = units.w;
    if (height == 0) height = units.h;
    classes = data::label_rules(model).classes;
    letter_box = letter_box || model.cfg.net.flag("letter_box");
  }
};

std::vector<std::int64_t> boxes_per_class(const data::DetectionSet& set, int classes) {
  std::vector<std::int64_t> counts(classes);
  for (const std::vector<data::Object>& objects : set.objects) {
    for (const data::Object& object : objects) {
      if (object.class_id >= std::ssize(counts)) counts.resize(object.class_id + 1);
      ++counts[object.class_id];
    }
  }
  return counts;
}

/// As in Darknet, a width of up to 32 is taken for a grid's, whose anchors need fractions.
std::string anchor_list(std::span<const eval::Extent> anchors, int width) {
  std::vector<std::string> pairs;
  for (const eval::Extent& anchor : anchors) {
    // A cfg cannot have an anchor of 0.
    pairs.push_back(width > 32 ? fmt::format("{:3.0f},{:3.0f}", std::max(anchor.width, 1.0F),
                                             std::max(anchor.height, 1.0F))
                               : fmt::format("{:.4f},{:.4f}", anchor.width, anchor.height));
  }
  return fmt::format("{}", fmt::join(pairs, ", "));
}

}  // namespace

int detector_calc_anchors(CommandLine& line) {
  constexpr int darknets_count = 5;
  std::string data_path;
  std::string cfg;
  AnchorRequest request;
  std::uint64_t seed = 0;
  bool shows = false;
  Dialect dialect = Dialect::automatic;
  RunOptions run;
  line.required("DATA", data_path, "The .data file, whose `train` images are used");
  line.optional("CFG", cfg, "The network, for its size, number of anchors and letter_box");
  line.count("num_of_clusters", request.count, "How many anchors (default: the cfg's, or 5)", 1);
  line.count("width", request.width, "Of the network's input, or for [region] of its grid", 1);
  line.count("height", request.height, "Likewise", 1);
  line.flag("letter_box,letterbox", request.letter_box, "Keep each image's aspect ratio");
  line.seed([&](std::uint64_t given) { seed = given; },
            "For the boxes that the search starts from (default: 0)");
  line.flag("show", shows, "Draw the boxes' sizes and the anchors into cloud.png");
  line.ignored("dont_show", "Accepted for Darknet's sake; gloam opens no window");
  declare_dialect(line, dialect);
  declare_run_options(line, run);
  line.parse();
  if (cfg.empty() && (request.width == 0 || request.height == 0)) {
    throw UsageError("give the network's size, such as -width 416 -height 416, or its cfg");
  }
  if (request.count > limits::anchors) {
    throw UsageError(fmt::format(
        "-num_of_clusters is past the limit of {} anchors; 6 or 9 is usual", limits::anchors));
  }

  Warnings warnings(print_warning);
  const darknet::Section data = darknet::read_data_file(portable_path(data_path), warnings);
  if (cfg.empty()) {
    request.classes = data.integer("classes", 0, {.min = 1, .max = limits::classes});
    if (request.count == 0) request.count = darknets_count;
  } else {
    request.complete_from(load_darknet_model(cfg, "", dialect));
    check_classes(data, request.classes, {cfg}, warnings);
  }
  const data::DetectionSet set =
      data::read_detection_set(data::list_file(data, "train", "data/train.list"),
                               {.classes = request.classes > 0 ? request.classes : limits::classes},
                               runtime::thread_count(run.threads), warnings);
  warnings.summarize();
  fmt::print("\n num_of_clusters = {}, width = {}, height = {} \n read labels from {} images \n",
             request.count, request.width, request.height, set.objects.size());

  const eval::Extent input{static_cast<float>(request.width), static_cast<float>(request.height)};
  const std::vector<eval::Extent> boxes = box_extents(set, input, request.letter_box);
  const eval::Anchors anchors = cluster_anchors(boxes, request.count, seed);
  const std::string counters = fmt::format("counters_per_class = {}",
                                           fmt::join(boxes_per_class(set, request.classes), ", "));
  const std::string list = anchor_list(anchors.extents, request.width);
  fmt::print(
      "\n{}\n\n avg IoU = {:.2f} % \n\nSaving anchors to the file: anchors.txt \nanchors = {}\n",
      counters, 100 * anchors.average_iou, list);
  write_file("counters_per_class.txt", counters);
  write_file("anchors.txt", list);
  if (shows) write_file("cloud.png", media::render_png(draw_cloud(boxes, anchors.extents, input)));
  return 0;
}

}  // namespace gloam::cli
