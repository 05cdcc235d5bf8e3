#include "onnx/reader/tail.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx/reader/decodings.h"
#include "onnx/reader/patterns.h"

namespace gloam::onnx::reader {
namespace {

/// How a graph picks among its boxes or their classes, if it does.
struct Picking {
  bool picks = false;
  bool has_nms = false;
  /// What ONNX's own NMS ranks by.
  Id scores = no_tensor;
  std::optional<int> top_k;
  /// The last tensors before that whose shapes are known.
  std::vector<Id> inputs;
};

Picking find_picking(const Flow& flow) {
  Picking picking;
  picking.inputs = flow.sources(flow.outputs(), [&](Id id) {
    const std::string_view op = flow.op_of(id);
    const bool is_nms = op == "NonMaxSuppression" || op.find("NMS") != std::string_view::npos;
    if (!is_nms && op != "TopK" && op != "ArgMax") return flow.is_known(id);
    picking.picks = true;
    picking.has_nms = picking.has_nms || is_nms;
    const Step& step = *flow.producer(id);
    const Id second = step.inputs.size() > 1 ? step.inputs[1] : no_tensor;
    if (op == "NonMaxSuppression") picking.scores = second;
    if (op == "TopK" && !picking.top_k) {
      const bool is_given = second != no_tensor && flow[second].values.size() == 1;
      const double k = is_given ? flow[second].values[0] : step.node.number("k", 0);
      picking.top_k = static_cast<int>(std::clamp<std::int64_t>(whole(k), 0, limits::cfg_integer));
    }
    return false;
  });
  return picking;
}

class TailReader {
 public:
  TailReader(Body& body, const TailOptions& options)
      : body_(body), flow_(body.flow()), options_(options), picking_(find_picking(flow_)) {}

  Family read() {
    const std::optional<Decoding> decoding =
        picking_.picks ? decoding_before_picking() : decoding_of_outputs();
    if (!decoding) refuse();
    if (!options_.anchors.empty() && flow_[flow_.outputs().front()].rank() != 5) {
      fail("the file decodes its own boxes, so leave out the anchors");
    }
    follow_suppressed_scores(decoding->levels);
    const std::optional<int>& count = gives_final_boxes() ? picking_.top_k : options_.top_k;
    const std::string top_k = count && !picking_.has_nms ? fmt::format(" top_k={}", *count) : "";
    add_heads(decoding->levels, top_k);

    switch (decoding->levels.front().boxes) {
      // The first YOLOv6 has the same tail, but neither that stem nor that preprocessing.
      case Level::Boxes::offsets: return body_.has_focus() ? Family::yolox : Family::unknown;
      case Level::Boxes::squares: return Family::ultralytics;
      // LibreYOLO's YOLOv9 gives corners, and has a letterbox of its own.
      case Level::Boxes::distances:
        return decoding->gives_corners && top_k.empty() ? Family::unknown : Family::ultralytics;
      default: return Family::unknown;
    }
  }

 private:
  [[noreturn]] void refuse() const {
    // An op of the network itself is the likelier cause, and comes first.
    for (const Id output : flow_.outputs()) {
      const std::vector<Id> last =
          flow_.sources({&output, 1}, [&](Id id) { return flow_.op_of(id) == "Conv"; });
      for (const Id id : last) flow_.require_known(id);
      if (!picking_.picks) flow_.require_known(output);
    }
    flow_.refuse(flow_.outputs().front(),
                 "the tail that ends there does not decode boxes as any YOLO that gloam knows; "
                 "segmentation, pose, oriented boxes and raw heads are not supported");
  }

  /// Whether a top-k ends in rows of a box, a score and a class. Any other only makes NMS quicker.
  bool gives_final_boxes() const {
    Id output = flow_.outputs().front();
    while (flow_.op_of(output) == "Cast") output = flow_.operands(output).front();
    return picking_.top_k && options_.may_be_end_to_end && flow_.outputs().size() == 1 &&
           flow_.op_of(output) == "Concat" && flow_.operands(output).size() == 3;
  }

  /// The scores may change between the tables and the NMS. With one class, YOLOv7's are the
  /// objectness alone, since it does not train that class.
  void follow_suppressed_scores(std::span<const Level> levels) {
    const Level& first = levels.front();
    if (picking_.scores == no_tensor || !is_table(picking_.scores) || first.has_softmax) return;
    constexpr double logit = 3;
    const double each = 1 / (1 + std::exp(-logit));
    Flow::Probe probe(flow_);
    probe.ignore_ranges();
    for (const Level& level : levels) {
      for (const Id part : level.parts) probe.set(part, [](std::int64_t) { return logit; });
    }
    const double found = probe.at(picking_.scores, 0);
    const auto is = [&](double expected) { return std::abs(found - expected) < 0.01; };
    if (std::isnan(found) || is(first.has_objectness ? each * each : each)) return;
    if (!is(each) || first.classes > 1 || first.anchors.empty() || first.parts.size() > 1) refuse();
    for (const Level& level : levels) {
      for (int anchor = 1; anchor <= level.boxes_in_cell(); ++anchor) {
        constexpr float certain = 20;
        body_.fix_channel(level.parts.front(), anchor * level.entries() - 1, certain);
      }
    }
  }

  bool is_table(Id id) const {
    return flow_.is_known(id) && flow_.producer(id) && flow_[id].rank() == 3 &&
           flow_[id].size() > 0;
  }

  /// Empty unless each is a layer with a grid.
  std::vector<Id> convolutions_of(std::span<const Id> ids) const {
    constexpr std::size_t most_convolutions = 24;
    std::vector<Id> found =
        flow_.sources(ids, [&](Id id) { return body_.is_from_filters(id) || id == flow_.input(); });
    const auto has_grid = [&](Id id) { return id != flow_.input() && flow_[id].rank() == 4; };
    if (found.size() > most_convolutions || !std::ranges::all_of(found, has_grid)) found.clear();
    return found;
  }

  std::optional<Decoding> decoding_of(const std::vector<Id>& tables) const {
    if (!std::ranges::all_of(tables, [&](Id id) { return is_table(id); })) return std::nullopt;
    const std::vector<Id> convolutions = convolutions_of(tables);
    return convolutions.empty() ? std::nullopt : find_decoding(flow_, tables, convolutions);
  }

  std::optional<Decoding> decoding_of_outputs() const {
    const std::span outputs = flow_.outputs();
    // YOLOv9's first output is that of a branch that only helps training.
    const bool are_alike = outputs.size() == 2 && flow_[outputs[0]].dims == flow_[outputs[1]].dims;
    std::optional<Decoding> decoding;
    if (outputs.size() == 1 || are_alike) decoding = decoding_of({outputs.back()});
    if (!decoding && outputs.size() > 1) decoding = decoding_of({outputs[0], outputs[1]});
    if (!decoding && outputs.size() > 2) decoding = decoding_of({outputs[0]});
    if (!decoding) return undecoded_heads();

    // Any other output may only repeat what the heads have, as gloam's objectness does.
    std::size_t used = 0;
    for (const Level& level : decoding->levels) used += level.parts.size();
    return are_alike || convolutions_of(outputs).size() == used ? decoding : std::nullopt;
  }

  std::optional<Decoding> decoding_before_picking() const {
    constexpr std::size_t most_tables = 24;
    std::vector<Id> tables;
    flow_.sources(picking_.inputs, [&](Id id) {
      if (is_table(id) && tables.size() < most_tables) tables.push_back(id);
      return body_.is_from_filters(id);
    });
    const std::vector<Id> all = convolutions_of(picking_.inputs);
    const auto attempt = [&](const std::vector<Id>& some) {
      return convolutions_of(some) == all ? decoding_of(some) : std::nullopt;
    };
    // From the earliest, since a later one may be only another form of its boxes.
    for (const Id table : tables | std::views::reverse) {
      if (auto decoding = attempt({table})) return decoding;
    }
    for (const Id boxes : tables) {
      for (const Id scores : tables) {
        if (auto decoding = attempt({boxes, scores})) return decoding;
      }
    }
    return std::nullopt;
  }

  /// YOLOv5 and v7 can end in [anchor][row][column][entry], with nothing decoded.
  std::optional<Decoding> undecoded_heads() const {
    Decoding decoding;
    for (const Id output : flow_.outputs()) {
      const std::vector<Id> parts = convolutions_of({&output, 1});
      const Dims& dims = flow_[output].dims;
      if (dims.size() != 5 || dims[4] < 6 || dims[1] > limits::anchors || parts.size() != 1) {
        return std::nullopt;
      }
      const Shape grid = flow_.shape(parts[0]);
      if (grid.c != dims[1] * dims[4] || grid.h != dims[2] || grid.w != dims[3]) {
        return std::nullopt;
      }
      Flow::Probe probe(flow_);
      probe.ignore_ranges();
      probe.set_noise(parts[0]);
      for (const std::int64_t i : sample_positions(grid.size(), 64)) {
        const std::int64_t box = i / dims[4];
        const std::int64_t channel = box / grid.pixels() * dims[4] + i % dims[4];
        if (probe.at(output, i) !=
            probe.at(parts[0], channel * grid.pixels() + box % grid.pixels())) {
          return std::nullopt;
        }
      }
      decoding.levels.push_back(
          {parts, grid, Level::Boxes::squares, static_cast<int>(dims[4] - 5)});
    }
    give_anchors(decoding.levels);
    return decoding;
  }

  void give_anchors(std::vector<Level>& levels) const {
    std::ranges::stable_sort(levels, std::greater{},
                             [](const Level& level) { return level.grid.w; });
    std::size_t needed = 0;
    for (const Level& level : levels) needed += level.boxes_in_cell();
    if (options_.anchors.size() != 2 * needed ||
        !std::ranges::all_of(options_.anchors, [](float side) { return side > 0; })) {
      fail(
          "the file ends before its anchors; give the {} positive numbers of the model's yaml as "
          "--anchors W,H,W,H,... (`anchors` in Python and C++), or export it with --grid",
          2 * needed);
    }
    auto next = options_.anchors.begin();
    for (Level& level : levels) {
      level.scale_xy = 2;
      for (; std::ssize(level.anchors) < level.boxes_in_cell(); next += 2) {
        level.anchors.push_back({next[0], next[1]});
      }
    }
  }

  std::string anchored_keys(std::span<const Level> levels, const Level& level) const {
    const Shape input = flow_.shape(flow_.input());
    std::vector<float> sizes;
    std::vector<std::size_t> mask;
    // [region] lists only its own anchors, in cells.
    for (const Level& other : level.has_softmax ? std::span(&level, 1) : levels) {
      for (const auto& [width, height] : other.anchors) {
        if (&other == &level) mask.push_back(sizes.size() / 2);
        sizes.push_back(
            static_cast<float>(width * (level.has_softmax ? 1.0 * level.grid.w / input.w : 1)));
        sizes.push_back(
            static_cast<float>(height * (level.has_softmax ? 1.0 * level.grid.h / input.h : 1)));
      }
    }
    std::string keys = fmt::format("num={} anchors={}", sizes.size() / 2, fmt::join(sizes, ","));
    if (level.has_softmax) return keys + " softmax=1";
    keys += fmt::format(" mask={} scale_x_y={}", fmt::join(mask, ","), level.scale_xy);
    if (level.boxes == Level::Boxes::squares) keys += " new_coords=1";
    if (options_.nms_distance_power > 0) {
      keys += fmt::format(" nms_kind=diounms beta_nms={}", options_.nms_distance_power);
    }
    return keys;
  }

  void add_heads(std::span<const Level> levels, const std::string& top_k) {
    using enum Level::Boxes;
    std::vector<Id> all;
    for (const Level& level : levels) all.insert(all.end(), level.parts.begin(), level.parts.end());
    body_.add_filters_of(all);

    Draft& draft = body_.draft();
    for (const Level& level : levels) {
      std::vector<int> layers;
      for (const Id part : level.parts) {
        const bool is_only_reader = flow_.readers(part).size() == 1;
        layers.push_back(draft.activate(
            body_.layer_of(part), level.boxes == squares ? "logistic" : "linear", is_only_reader));
      }
      std::string keys = fmt::format("classes={} ", level.classes);
      std::string_view type = "anchor_free";
      if (level.anchors.empty()) {
        keys += level.boxes == offsets ? "boxes=offsets"
                                       : fmt::format("boxes=distances bins={}", level.coords / 4);
        if (level.has_objectness) keys += " objectness=1";
        keys += top_k;
      } else {
        type = level.has_softmax ? "region" : level.boxes == gaussian ? "Gaussian_yolo" : "yolo";
        keys += anchored_keys(levels, level);
      }
      draft.add(type, keys, draft.join(layers), level.grid);
    }
  }

  Body& body_;
  const Flow& flow_;
  const TailOptions& options_;
  Picking picking_;
};

}  // namespace

bool has_plain_output(const Flow& flow) {
  const Id output = flow.outputs().front();
  return flow.outputs().size() == 1 && flow.is_known(output) &&
         (flow[output].rank() == 2 || flow[output].rank() == 4);
}

Family add_detector(Body& body, const TailOptions& options) {
  return TailReader(body, options).read();
}

}  // namespace gloam::onnx::reader
