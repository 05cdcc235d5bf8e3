#pragma once

#include "base/tensor_view.h"
#include "base/thread_pool.h"
#include "gloam/options.h"
#include "gloam/pixels.h"
#include "vision/boxes.h"

namespace gloam::vision {

/// The size that an image is scaled to before it is centred on the network's input.
struct Framing {
  Fit fit;
  int width;
  int height;

  /// `how` is not `automatic`.
  Framing(Fit how, const ImageView& image, const Shape& input);

  /// Takes a box from fractions of the network's input to fractions of the image.
  RelativeBox to_image(RelativeBox box, const Shape& input) const;
};

/// Writes an image into one sample of a network's input of 1, 3 or 4 channels, as RGB(A) or grey
/// from 0 to 1. It is Darknet's own resize: bilinear with the corners aligned, and no antialiasing.
/// The image must have been `checked`.
void write_input(const ImageView& image, const Framing& framing, const View& input, int sample,
                 ThreadPool& pool);

}  // namespace gloam::vision
