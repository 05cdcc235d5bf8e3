#pragma once

#include <optional>
#include <span>

#include "onnx/reader/body.h"

/// A detector's graph ends in a tail, which turns the outputs of its last convolutions into boxes
/// and scores. gloam has head layers in its place, which decode only the boxes that may pass.
namespace gloam::onnx::reader {

/// Whose preprocessing a tail points to.
enum class Family { unknown, ultralytics, yolox };

struct TailOptions {
  /// For a file that ends before its anchors: widths and heights, from the finest grid on.
  std::span<const float> anchors;
  /// What the metadata says, of a file whose graph leaves the selection to its user.
  std::optional<int> top_k;
  bool may_be_end_to_end = true;
  float nms_distance_power = 0;
};

/// Whether the graph ends in one image or vector for each sample, and so has no tail.
bool has_plain_output(const Flow& flow);

/// Adds all the layers. Throws an Error that names a node, if no heads give what the tail does.
Family add_detector(Body& body, const TailOptions& options);

}  // namespace gloam::onnx::reader
