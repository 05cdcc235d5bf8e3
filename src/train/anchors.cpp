#include "train/anchors.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/runtime/settings.h"
#include "darknet/data_files.h"
#include "engine/loader.h"
#include "media/image/drawing.h"
#include "train/score/anchors.h"

namespace gloam::train {
namespace {

using score::Extent;

/// As in Darknet, a side of up to this is taken for a grid's.
constexpr int largest_grid = 32;

/// A [region]'s users give either the side of the input, or as in Darknet that of the grid.
int in_cells(int side, int input, int grid) {
  if (side < input && side <= std::max(grid, largest_grid)) return side;
  return std::max(static_cast<int>(std::int64_t{side} * grid / input), 1);
}

/// Fills in what was not given. Returns whether the anchors are for a [region], which counts the
/// cells of its grid.
bool complete_from_model(AnchorSettings& settings, const ModelSpec& spec) {
  const darknet::Model& model = engine::darknet_model(spec);
  const Head& head = data::last_head(model);
  const darknet::Section& section = model.cfg.layers[head.layer];
  if (head.kind == Head::Kind::detection || head.kind == Head::Kind::anchor_free) {
    fail_at(section.where(), "[{}] has no anchors; give the cfg of a [yolo] or [region] network",
            section.name());
  }
  if (settings.count == 0) settings.count = section.integer("num", 1);
  const Shape& input = spec.input_shape();
  if (settings.width == 0) settings.width = input.w;
  if (settings.height == 0) settings.height = input.h;
  settings.letter_box = settings.letter_box || spec.preprocessing.fit == Fit::letterbox;
  if (head.kind != Head::Kind::region) return false;
  const Shape& grid = spec.network.graph[head.input].shape;
  settings.width = in_cells(settings.width, input.w, grid.w);
  settings.height = in_cells(settings.height, input.h, grid.h);
  return true;
}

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

media::Drawing draw_cloud(std::span<const Extent> boxes, std::span<const Extent> anchors,
                          Extent input) {
  constexpr double longer_side = 680;
  constexpr double border = 10;
  constexpr std::size_t most_dots = 50'000;
  const double scale = longer_side / std::max(input.width, input.height);
  const auto corner = [&](const Extent& extent) {
    return media::Point{border + scale * extent.width, border + scale * extent.height};
  };
  const auto rectangle = [&](const Extent& extent, const media::Color& color) {
    const auto [x, y] = corner(extent);
    return media::Polyline{
        {{border, border}, {x, border}, {x, y}, {border, y}, {border, border}}, color, 1.5};
  };

  media::Drawing drawing{static_cast<int>(corner(input).x + border),
                         static_cast<int>(corner(input).y + border)};
  for (std::size_t i = 0; i < boxes.size(); i += 1 + boxes.size() / most_dots) {
    const media::Color color = media::class_color(nearest_anchor(boxes[i], anchors));
    drawing.marks.emplace_back(media::Polyline{{corner(boxes[i])}, color, 4});
  }
  for (int i = 0; i < std::ssize(anchors); ++i) {
    drawing.marks.emplace_back(rectangle(anchors[i], media::class_color(i)));
  }
  drawing.marks.emplace_back(rectangle(input, {0.6, 0.6, 0.6}));
  return drawing;
}

}  // namespace

AnchorResult calculate_anchors(AnchorSettings settings) {
  constexpr int darknets_count = 5;
  Diagnostics warnings(settings.on_warning);
  const darknet::Section data = darknet::read_data_file(portable_path(settings.data), warnings);
  // Without a cfg, only the images' sizes matter, so any range of samples will do.
  data::LabelRules rules{.images = {.sample_range = SampleRange{0, 65535}}};
  bool is_in_cells = false;
  if (settings.cfg.empty()) {
    rules.classes = data.integer("classes", 0, {.min = 1, .max = limits::classes});
    if (settings.count == 0) settings.count = darknets_count;
  } else {
    const SharedModel model =
        engine::load_structure(settings.cfg, {.use = engine::Use::tensors,
                                              .dialect = settings.dialect,
                                              .on_warning = settings.on_warning});
    is_in_cells = complete_from_model(settings, *model);
    rules = data::label_rules(engine::darknet_model(*model));
    rules.allows_class_only = false;
    check_classes(data, rules.classes, {settings.cfg}, warnings);
  }
  const int classes = rules.classes;
  if (classes == 0) rules.classes = limits::classes;
  const data::DetectionSet set =
      data::read_detection_set(data::list_file(data, "train", "data/train.list"), rules,
                               runtime::thread_count(settings.threads), warnings);
  warnings.summarize();

  const Extent input{static_cast<float>(settings.width), static_cast<float>(settings.height)};
  const std::vector<Extent> boxes = box_extents(set, input, settings.letter_box);
  const score::Anchors anchors = cluster_anchors(boxes, settings.count, settings.seed);
  const bool has_decimals = is_in_cells || settings.width <= largest_grid;
  return {std::move(settings),           set.objects.size(),
          boxes_per_class(set, classes), score::anchor_list(anchors.extents, has_decimals),
          anchors.average_iou,           draw_cloud(boxes, anchors.extents, input)};
}

}  // namespace gloam::train
