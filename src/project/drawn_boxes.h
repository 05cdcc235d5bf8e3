#pragma once

#include <vector>

#include "project/layouts.h"

/// Boxes in pixels, as Pascal VOC and COCO have them.
namespace gloam::project {

struct DrawnBox {
  int class_id = 0;
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  int line = 0;
};

struct DrawnImage {
  fs::path image;
  Part part = Part::unassigned;
  Location where;
  /// Of the picture that the boxes were drawn on, or 0 if that is not stated.
  double width = 0;
  double height = 0;
  std::vector<DrawnBox> boxes;
};

/// With the boxes in fractions, and clipped. Of an image that comes twice, the first is used.
std::vector<Sample> samples_of(std::vector<DrawnImage> drawn, const Reading& reading);

}  // namespace gloam::project
