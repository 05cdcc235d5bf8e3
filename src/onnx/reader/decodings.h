#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "onnx/reader/flow.h"

/// Finds how a tail decodes, by trying each known way on noise until one gives the tail's values.
namespace gloam::onnx::reader {

/// One head.
struct Level {
  enum class Boxes {
    distances,     ///< YOLOv8's, and later ones'.
    offsets,       ///< YOLOX's.
    squares,       ///< Anchors, as in YOLOv5 and v7.
    exponentials,  ///< Anchors, as in Darknet.
    gaussian,      ///< Those, each with an uncertainty.
  };

  /// The convolutions whose channels, one after another, are its input.
  std::vector<Id> parts;
  Shape grid;
  Boxes boxes = Boxes::distances;
  int classes = 0;
  int coords = 4;
  bool has_objectness = true;
  bool has_softmax = false;
  /// Whether the tail lists all cells for one anchor, and then all for the next.
  bool is_by_anchor = false;
  double scale_xy = 1;
  /// In pixels. It is empty for the kinds that have none.
  std::vector<std::array<double, 2>> anchors;

  int entries() const { return coords + (has_objectness ? 1 : 0) + classes; }
  int boxes_in_cell() const { return grid.c / entries(); }
};

struct Decoding {
  std::vector<Level> levels;
  bool gives_corners = false;
};

/// `tables` are one tensor with a row or a column for each box, or one of boxes and one of scores.
/// `convolutions` are all that they are made from.
std::optional<Decoding> find_decoding(const Flow& flow, std::span<const Id> tables,
                                      const std::vector<Id>& convolutions);

}  // namespace gloam::onnx::reader
