// [contrastive] and [iseg], which train a vector for each box or pixel.

#include <algorithm>

#include "darknet/layers/layers.h"

namespace gloam::darknet {

using graph::Value;

void check_embeddings(const LayerBuilder& layer, std::string_view key, Value embeddings, Value grid,
                      const Head& head) {
  const Shape found = layer.shape(embeddings);
  const Shape cells = layer.shape(grid);
  if (found.w == cells.w && found.h == cells.h && found.c % std::ssize(head.anchors) == 0) return;
  layer.section().reject(key,
                         "needs embeddings of {}x{} cells, like the [yolo], with a multiple of its "
                         "{} masks as their filters, but they are {}",
                         cells.w, cells.h, head.anchors.size(), to_string(found));
}

/// It does nothing at inference.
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

Value lower_iseg(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int classes = section.integer("classes", 20, positive);
  const int ids = section.integer("ids", 32, not_negative);
  if (const int found = layer.shape(layer.input()).c; found != classes + ids) {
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
