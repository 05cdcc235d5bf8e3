// [detection], the head of YOLOv1.

#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Value;

/// Whether the input has as many values as the head needs. If not, says what `output` must be.
bool check_vector_size(LayerBuilder& layer, const Head& head) {
  const std::int64_t needed =
      std::int64_t{head.side} * head.side * (head.classes + 5 * std::ssize(head.anchors));
  const int found = layer.shape(head.input).c;
  if (found == needed) return true;

  const std::string need = fmt::format(
      "the [detection] at line {} needs {} x {} cells x ({} classes + 5 x {} boxes)",
      layer.section().where().line, head.side, head.side, head.classes, head.anchors.size());
  if (layer.index() > 0 && layer.section(layer.index() - 1).name() == "connected") {
    layer.defer_error(layer.section(layer.index() - 1).where("output"),
                      fmt::format("output={}, but {}; set output={}", found, need, needed));
  } else {
    layer.defer_error(layer.section().where(),
                      fmt::format("{} = {} values, but its input has {}; put a [connected] with "
                                  "output={} before it",
                                  need, needed, found, needed));
  }
  return false;
}

}  // namespace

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
  if (!check_vector_size(layer, head) || head.class_scores == Head::Classes::raw) return head.input;

  layer.require_room(cells);
  const int class_entries = cells * head.classes;
  const Value classes = layer.add(graph::Softmax{std::vector(cells, head.classes)},
                                  {layer.channels(head.input, 0, class_entries)});
  return layer.add(graph::Concat{},
                   {classes, layer.channels(head.input, class_entries, size - class_entries)});
}

}  // namespace gloam::darknet
