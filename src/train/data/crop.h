#pragma once

#include <span>

#include "core/base/image.h"
#include "train/data/canvas.h"
#include "train/data/rng.h"
#include "train/data/source.h"

namespace gloam::data {

/// A stretch of one axis of an image, in fractions of it. It may reach past either end.
struct Interval {
  double from = 0;
  double to = 1;

  double length() const { return to - from; }
  /// The point that lies this far from `from` to `to`.
  double at(double share) const { return from + share * length(); }
  /// The inverse of `at`.
  double share_at(double point) const { return (point - from) / length(); }
};

/// The part of an image that is stretched over a canvas. One that is flipped runs backwards.
struct Crop {
  Interval x;
  Interval y;
};

/// How a detector's cfg has its images cropped.
struct CropRule {
  /// pjreddie's loader shows all of an image, somewhere on a grey canvas. AlexeyAB's moves each
  /// edge.
  bool places_whole = false;
  float jitter = 0;
  float resize = 1;
  bool letter_box = false;
  bool flip = false;

  /// `resize` draws from `zoom`, and all else from `framing`.
  Crop draw(Size image, Size canvas, Rng framing, Rng zoom) const;

  /// How much a crop magnifies when each edge has moved half as far inwards as it can.
  double magnification() const;
};

/// The rule of `zoom`: an image is scaled as detection would scale it, times a factor, and a sample
/// is a window on that. So the window may be smaller than the network's input.
struct WindowRule {
  /// The network's.
  Size input;
  bool keeps_aspect = false;
  float least_zoom = 1;
  float most_zoom = 1;
  /// By what share the width may grow or shrink against the height.
  float jitter = 0;
  bool flip = false;

  /// The window is in the input's pixels. A small one mostly shows one of the objects.
  Crop draw(Size image, Size window, std::span<const Object> objects, Rng rng) const;
};

/// A crop of an image, stretched over a rectangle of a canvas. Pixels and boxes both go by this,
/// and so cannot part.
struct Tile {
  Crop crop;
  Rectangle area;

  /// From the pixels of the rectangle to those of an image of this size.
  Affine to_image(int width, int height) const;

  /// What shows of a box of the image, in fractions of the canvas. Its size may be 0.
  engine::RelativeBox to_canvas(const engine::RelativeBox& box, Size canvas) const;
  /// The share of its area that shows.
  float visible_share(const engine::RelativeBox& box) const;
};

/// Where the four tiles of a mosaic meet, in pixels.
struct Cut {
  int x = 0;
  int y = 0;

  /// From 20% to 80% of each side.
  static Cut draw(Size canvas, Rng& rng);
};

/// One quadrant of a mosaic, numbered in reading order. Of a sample that `crop` would make for the
/// whole canvas, it shows the corner that faces the cut, unscaled and past any padding. If it
/// `keeps_outer_corner`, the crop first moves so that the opposite corner is the image's own.
Tile mosaic_tile(Crop crop, int quadrant, Cut cut, Size canvas, bool keeps_outer_corner);

}  // namespace gloam::data
