#pragma once

#include <span>

#include "eval/anchors.h"
#include "media/drawing.h"

namespace gloam::eval {

/// As Darknet's: every box and anchor has its corner at the top left of the network's input. A box
/// is a dot at its other corner, in the colour of its anchor's outline.
media::Drawing draw_cloud(std::span<const Extent> boxes, std::span<const Extent> anchors,
                          Extent input);

}  // namespace gloam::eval
