// [yolo], [Gaussian_yolo], [region], [detection] and [anchor_free], and the layers that train
// embeddings.
//
// A head gives two things. Its Head tells the engine how to read boxes from the raw input.
// Its output in the graph is that input with the entries activated, as Darknet's is; only a layer
// or a user that asks for it makes it run.

#include <algorithm>
#include <numeric>
#include <span>

#include "core/base/text.h"
#include "darknet/cfg.h"
#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Value;

constexpr Bounds anchor_count{1, limits::anchors};

std::vector<Head::Anchor> parse_anchors(LayerBuilder& layer, std::size_t count, const Shape& unit) {
  const Section& section = layer.section();
  std::vector<float> sizes = section.numbers("anchors");
  if (sizes.empty() && section.name() != "region" && section.find("mask")) {
    section.reject("mask", "picks anchors, but this section has none; add its anchors= line");
  }
  if (sizes.empty()) {
    layer.diagnostics().warn(
        section.where(),
        "[{}] has no anchors; as in Darknet, all are 0.5 x 0.5; `gloam detector "
        "calc_anchors` works out better ones",
        section.name());
    sizes.assign(2 * count, 0.5F);
  }
  if (sizes.size() < 2 * count) {
    const std::vector<int> mask = section.integers("mask");
    const std::string shortage = fmt::format(
        "has {} numbers, but num={} needs {}: a width and a height for each; add the rest, or "
        "lower num",
        sizes.size(), count, 2 * count);
    const bool has_all_used = section.name() != "region" && !mask.empty() &&
                              2 * std::ranges::max(mask) < std::ssize(sizes);
    if (!has_all_used || sizes.size() % 2 != 0) section.reject("anchors", "{}", shortage);
    layer.diagnostics().warn(section.where("anchors"), "anchors {}", shortage);
    sizes.resize(2 * count);
  } else if (std::ranges::count(std::span(sizes).first(2 * count), 0) > 0) {
    layer.diagnostics().warn(section.where("anchors"),
                             "an anchor has a side of 0, so its boxes have no area, as in Darknet; "
                             "`gloam detector calc_anchors` works out better ones");
  }
  if (sizes.size() > 2 * count) {
    layer.diagnostics().warn(
        section.where("anchors"),
        "anchors has {} numbers, but num={}; only the first {} pairs are used, so "
        "raise num or remove the rest",
        sizes.size(), count, count);
  }

  std::vector<Head::Anchor> anchors;
  for (std::size_t i = 0; i < 2 * count; i += 2) {
    if (sizes[i] < 0 || sizes[i + 1] < 0) section.reject("anchors", "must all be above 0");
    anchors.push_back(
        {sizes[i] / static_cast<float>(unit.w), sizes[i + 1] / static_cast<float>(unit.h)});
  }
  return anchors;
}

/// The section's `num` anchors, divided by the width and height that are their units. Their values
/// decide no shape, so lowering continues after an error in them.
std::vector<Head::Anchor> read_anchors(LayerBuilder& layer, const Shape& unit) {
  const auto count = static_cast<std::size_t>(layer.section().integer("num", 1, anchor_count));
  std::vector anchors(count, Head::Anchor{1, 1});
  layer.diagnostics().attempt([&] { anchors = parse_anchors(layer, count, unit); });
  return anchors;
}

void read_masked_anchors(LayerBuilder& layer, Head& head) {
  head.all_anchors = read_anchors(layer, layer.network().input_shape());
  const auto count = static_cast<int>(head.all_anchors.size());
  head.mask = layer.section().integers("mask");
  if (std::ssize(head.mask) > limits::anchors) {
    layer.section().reject("mask", "has more anchors than the limit of {}; name each one once",
                           limits::anchors);
  }
  if (head.mask.empty()) {
    head.mask.resize(count);
    std::iota(head.mask.begin(), head.mask.end(), 0);
  }
  const auto stray =
      std::ranges::find_if(head.mask, [&](int index) { return index < 0 || index >= count; });
  if (stray != head.mask.end()) {
    layer.report_error(
        layer.section().where("mask"),
        fmt::format("mask={} has {}, but num={} numbers the anchors from 0 to {}; correct the "
                    "mask, or add anchors and raise num",
                    excerpt(layer.section().find("mask")->value), *stray, count, count - 1));
  }
  for (const int index : head.mask) {
    head.anchors.push_back(head.all_anchors[std::clamp(index, 0, count - 1)]);
  }
}

float nms_distance_power(const Section& section) {
  const Option* const kind = section.find("nms_kind");
  if (kind && kind->value == "greedynms") return 0.6F;  // despite its name, not plain IoU
  if (!kind || kind->value != "diounms") return 0;
  return positive_amount(section, "beta_nms", 0.6F);
}

/// Whether the input has the channels that the head needs. If not, says what to set in the layer
/// before it.
bool check_channels(LayerBuilder& layer, const Head& head) {
  const std::int64_t needed = head.input_channels();
  const int found = layer.shape(head.input).c;
  if (found == needed) return true;
  if (!layer.has_known_channels(head.input)) return false;

  const Section& section = layer.section();
  const bool is_vector = head.kind == Head::Kind::detection;
  const std::string formula =
      is_vector
          ? fmt::format("{0} x {0} cells x ({1} classes + 5 x {2} boxes)", head.side, head.classes,
                        head.anchors.size())
          : fmt::format("({} classes + {}) x {} {}", head.classes, head.entries() - head.classes,
                        head.anchors.size(), section.find("mask") ? "masks" : "anchors");
  const std::string need =
      fmt::format("the [{}] at line {} needs {}", section.name(), section.where().line, formula);
  const std::string_view type = is_vector ? "connected" : "convolutional";
  const std::string_view key = is_vector ? "output" : "filters";
  if (layer.index() > 0 && layer.section(layer.index() - 1).name() == type) {
    const std::string_view otherwise = is_vector || section.find("classes")
                                           ? ""
                                           : ", or give that layer the classes= that it lacks";
    layer.report_error(
        layer.section(layer.index() - 1).where(key),
        fmt::format("{0}={1}, but {2}; set {0}={3}{4}", key, found, need, needed, otherwise));
  } else {
    layer.report_error(
        section.where(),
        fmt::format("{0} = {1} {2}, but its input has {3}; put a [{4}] with {5}={1} before it",
                    need, needed, is_vector ? "values" : "channels", found, type, key));
  }
  return false;
}

Value logistic(LayerBuilder& layer, Value value) {
  return layer.add(graph::Activate{graph::Activation::logistic}, {value});
}

/// Appends one anchor's activated entries.
void activate_anchor(LayerBuilder& layer, const Head& head, int first, std::vector<Value>& parts) {
  const auto entries = [&](int from, int count) {
    return layer.channels(head.input, first + from, count);
  };
  const auto squashed = [&](int from, int count) {
    return head.new_coords ? entries(from, count) : logistic(layer, entries(from, count));
  };
  const auto centre = [&](int from, int count) {
    return layer.scaled(squashed(from, count), head.scale_xy, (1 - head.scale_xy) / 2);
  };
  if (head.kind == Head::Kind::gaussian_yolo) {
    for (int entry = 0; entry < head.coords; entry += 2) {
      parts.push_back(entry < 4 ? centre(entry, 1) : entries(entry, 1));
      parts.push_back(squashed(entry + 1, 1));
    }
  } else {
    parts.push_back(centre(0, 2));
    parts.push_back(entries(2, 2));
    if (head.coords > 4) parts.push_back(squashed(4, head.coords - 4));
  }

  if (head.background && head.class_scores == Head::Classes::softmax) {
    parts.push_back(
        layer.add(graph::Softmax{{head.classes + 1}}, {entries(head.coords, head.classes + 1)}));
    return;
  }
  parts.push_back(head.background ? entries(head.coords, 1) : squashed(head.coords, 1));
  Value classes = entries(head.coords + 1, head.classes);
  if (head.class_scores == Head::Classes::logistic) {
    classes = logistic(layer, classes);
  } else if (head.class_scores != Head::Classes::raw) {
    classes =
        layer.add(graph::Softmax{head.tree ? head.tree->group_sizes() : std::vector{head.classes}},
                  {classes});
  }
  parts.push_back(classes);
}

/// Records this layer as a head of the network.
void add_head(LayerBuilder& layer, Head head) {
  Network& network = layer.network();
  if (!network.heads.empty() && network.heads.front().classes != head.classes) {
    layer.report_error(
        layer.section().where("classes"),
        fmt::format("classes={}, but the head at line {} has {}; give every head the same",
                    head.classes, network.layers[network.heads.front().layer].where.line,
                    network.heads.front().classes));
  }
  head.layer = layer.index();
  network.heads.push_back(std::move(head));
}

/// Rejects `key` unless `embeddings` has a vector for each box that the head reads from `grid`.
void check_embeddings(const LayerBuilder& layer, std::string_view key, Value embeddings, Value grid,
                      const Head& head) {
  const Shape found = layer.shape(embeddings);
  const Shape cells = layer.shape(grid);
  if (found.w == cells.w && found.h == cells.h && found.c % std::ssize(head.anchors) == 0) return;
  layer.require_known_shape(embeddings);
  layer.require_known_shape(grid);
  layer.section().reject(key,
                         "needs embeddings of {}x{} cells, like the [yolo], with a multiple of its "
                         "{} masks as their filters, but they are {}",
                         cells.w, cells.h, head.anchors.size(), to_string(found));
}

Value finish_head(LayerBuilder& layer, Head head) {
  head.input = layer.input();
  layer.set_summary(fmt::format("{} classes, {} anchors", head.classes, head.anchors.size()));
  read_class_map_if_present(layer.section(), head.classes);
  if (layer.index() > 0) {
    head.parameters_per_class = layer.network().layers.back().parameters / head.entries();
  }
  add_head(layer, head);
  if (!check_channels(layer, head)) return head.input;

  std::vector<Value> parts;
  for (int anchor = 0; anchor < std::ssize(head.anchors); ++anchor) {
    activate_anchor(layer, head, anchor * head.entries(), parts);
  }
  return layer.add(graph::Concat{}, parts);
}

Head::Classes region_class_scores(const Section& section, const DialectChoice& fork) {
  const bool alexeyab = fork.is_explicitly(Dialect::alexeyab);
  if (section.find("tree")) {
    return alexeyab ? Head::Classes::tree_deepest : Head::Classes::tree_descent;
  }
  if (section.flag("softmax")) return Head::Classes::softmax;
  return alexeyab ? Head::Classes::raw : Head::Classes::logistic;
}

}  // namespace

Value lower_yolo(LayerBuilder& layer) {
  const Section& section = layer.section();
  Head head{.kind = Head::Kind::yolo,
            .classes = section.integer("classes", 20, positive),
            .scale_xy = positive_amount(section, "scale_x_y", 1),
            .new_coords = section.flag("new_coords"),
            .nms_distance_power = nms_distance_power(section)};
  if (head.new_coords) head.class_scores = Head::Classes::raw;

  read_masked_anchors(layer, head);
  if (section.find("embedding_layer")) {
    const int source = layer.referenced_layers("embedding_layer").front();
    check_embeddings(layer, "embedding_layer", layer.output_of(source), layer.input(), head);
  }
  return finish_head(layer, std::move(head));
}

Value lower_gaussian_yolo(LayerBuilder& layer) {
  const Section& section = layer.section();
  Head head{.kind = Head::Kind::gaussian_yolo,
            .coords = 8,
            .classes = section.integer("classes", 20, positive),
            .scale_xy = positive_amount(section, "scale_x_y", 1),
            .nms_distance_power = nms_distance_power(section)};
  if (const Option* const point = section.find("yolo_point"); point && point->value != "center") {
    head.point_shift = point->value == "left_top" ? -0.5F : 0.5F;
  }
  read_masked_anchors(layer, head);
  return finish_head(layer, std::move(head));
}

Value lower_region(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int classes = section.integer("classes", 20, positive);
  return finish_head(layer, {.kind = Head::Kind::region,
                             .anchors = read_anchors(layer, layer.shape(layer.input())),
                             .coords = section.integer("coords", 4, {.min = 4}),
                             .classes = classes,
                             .class_scores = region_class_scores(section, layer.conventions().fork),
                             .tree = layer.read_tree(classes),
                             .background = section.flag("background"),
                             .least_objectness = section.number("classfix", 0) == -1 ? 0.5F : 0});
}

/// The head of YOLOv1.
Value lower_detection(LayerBuilder& layer) {
  const Section& section = layer.section();
  if (section.integer("coords", 1) != 4) section.reject("coords", "must be given as coords=4");
  const int size = layer.shape(layer.input()).sample_size();
  const int boxes = section.integer("num", 1, {1, limits::anchors});
  Head head{.kind = Head::Kind::detection,
            .input = layer.reshaped(layer.input(), layer.sample_shape(size, 1, 1)),
            .anchors = std::vector(boxes, Head::Anchor{1, 1}),
            .classes = section.integer("classes", 1, positive),
            .class_scores = section.flag("softmax") ? Head::Classes::softmax : Head::Classes::raw,
            .side = section.integer("side", 7, window_extent),
            .squares_sizes = section.flag("sqrt")};
  layer.set_summary(fmt::format("{} classes, {}x{} cells of {} boxes", head.classes, head.side,
                                head.side, boxes));
  const int cells = head.side * head.side;
  if (layer.index() > 0 && layer.section(layer.index() - 1).name() == "connected") {
    head.parameters_per_class = layer.network().layers.back().parameters / size * cells;
  }
  add_head(layer, head);
  if (!check_channels(layer, head) || head.class_scores == Head::Classes::raw) return head.input;

  layer.require_room(cells);
  const int class_entries = cells * head.classes;
  const Value classes = layer.add(graph::Softmax{std::vector(cells, head.classes)},
                                  {layer.channels(head.input, 0, class_entries)});
  return layer.add(graph::Concat{},
                   {classes, layer.channels(head.input, class_entries, size - class_entries)});
}

/// The head of YOLOv8 and later, and of YOLOX.
Value lower_anchor_free(LayerBuilder& layer) {
  const Section& section = layer.section();
  const Shape grid = layer.shape(layer.input());
  const Option* const boxes = section.find("boxes");
  const int bins = section.integer("bins", 1, {1, limits::anchors});
  const Head head{.kind = Head::Kind::anchor_free,
                  .input = layer.input(),
                  .anchors = {{1 / static_cast<float>(grid.w), 1 / static_cast<float>(grid.h)}},
                  .coords = 4 * bins,
                  .classes = section.integer("classes", 20, positive),
                  .gives_distances = !boxes || boxes->value == "distances",
                  .has_objectness = section.flag("objectness")};
  if (bins > 1 && !head.gives_distances) section.reject("bins", "needs boxes=distances");
  section.integer("top_k", 0, not_negative);
  layer.set_summary(
      fmt::format("{} classes{}", head.classes, bins > 1 ? fmt::format(", {} bins", bins) : ""));
  add_head(layer, head);
  if (!check_channels(layer, head)) return head.input;
  const Value scores = layer.channels(head.input, head.coords, head.entries() - head.coords);
  return layer.add(graph::Concat{},
                   {layer.channels(head.input, 0, head.coords), logistic(layer, scores)});
}

/// Trains a vector for each box, and does nothing at inference.
Value lower_contrastive(LayerBuilder& layer) {
  const int source = layer.referenced_layers("yolo_layer").front();
  layer.require_lowered(source);
  if (layer.section(source).name() != "yolo") {
    layer.section().reject("yolo_layer", "names layer {}, which is a [{}]; name a [yolo]", source,
                           layer.section(source).name());
  }
  const Head& head = *std::ranges::find(layer.network().heads, source, &Head::layer);
  check_embeddings(layer, "yolo_layer", layer.input(), head.input, head);
  return layer.input();
}

/// Trains a vector for each pixel.
Value lower_iseg(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int classes = section.integer("classes", 20, positive);
  const int ids = section.integer("ids", 32, not_negative);
  if (const int found = layer.shape(layer.input()).c; found != classes + ids) {
    layer.require_known_channels(layer.input());
    fail_at(section.where(),
            "[iseg] needs {} classes + {} ids = {} channels, but its input has {}; give the "
            "[convolutional] before it filters={}",
            classes, ids, classes + ids, found, classes + ids);
  }
  layer.set_summary(fmt::format("{} classes, {} ids", classes, ids));
  const Value masks = layer.add(graph::Activate{graph::Activation::logistic},
                                {layer.channels(layer.input(), 0, classes)});
  if (ids == 0) return masks;
  return layer.add(graph::Concat{}, {masks, layer.channels(layer.input(), classes, ids)});
}

}  // namespace gloam::darknet
