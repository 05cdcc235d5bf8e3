#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/graph/forward_ops.h"
#include "engine/boxes.h"
#include "media/image/drawing.h"
#include "model/network.h"

namespace gloam::explain {

/// One window of a convolution or a pool, on the part of its input and output around it.
struct WindowFigure {
  graph::Window window;
  Shape in;
  int row = 0;  ///< Of the output.
  int column = 0;
  std::string input_title;
  std::string output_title;
  /// One plane of each, if there are values.
  std::optional<ConstView> input;
  std::optional<ConstView> filter;
  std::optional<ConstView> output;
  /// The row and column of a pool's maximum.
  std::optional<std::array<int, 2>> winner;
};

media::Drawing draw_window(const WindowFigure& figure);

/// A head's grid, with the anchors and the prediction of one cell.
struct HeadFigure {
  Shape grid;
  engine::Place cell;
  /// Whether a label chose that cell and anchor.
  bool is_chosen = false;
  std::vector<Head::Anchor> anchors;
  engine::RelativeBox prediction;
  std::vector<engine::RelativeBox> labels;
};

media::Drawing draw_head(const HeadFigure& figure);

/// One step of an [rnn]. The first three are of one unit.
struct RnnStep {
  float input;
  float self;
  float state;
  double sum_of_units;
  double gradient_norm;
};

/// The last few steps, unrolled.
media::Drawing draw_steps(std::span<const RnnStep> plain, std::span<const RnnStep> with_shortcut);

}  // namespace gloam::explain
