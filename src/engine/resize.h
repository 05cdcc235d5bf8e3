#pragma once

#include <vector>

#include "core/base/sampled_image.h"
#include "core/base/tensor.h"
#include "core/base/thread_pool.h"
#include "engine/boxes.h"
#include "gloam/options.h"
#include "gloam/pixels.h"
#include "model/model_spec.h"

namespace gloam::engine {

/// The size that an image is scaled to before it is laid on the network's input.
struct Framing {
  Fit fit;
  InputRules rules;
  int width;
  int height;

  /// `how` is not `automatic`.
  Framing(Fit how, const ImageView& image, const Shape& input, const InputRules& given = {});

  /// Where the scaled image starts along an axis of the input.
  int offset(int scaled, int input) const {
    return rules.is_at_top_left && fit == Fit::letterbox ? 0 : (input - scaled) / 2;
  }

  /// Takes a box from fractions of the network's input to fractions of the image.
  RelativeBox to_image(RelativeBox box, const Shape& input) const;
  /// The other way.
  RelativeBox to_input(RelativeBox box, const Shape& input) const;
};

/// A bilinear resize with no antialiasing. The image must have been `checked`.
class Sampling {
 public:
  Sampling(const ImageView& image, const Framing& framing, const Shape& input);

  /// Flips the result left to right.
  void mirror();

  /// Valid while this and the image live.
  SampledImage sampled_image() const;

 private:
  ImageView image_;
  bool swaps_colours_;
  PixelValues values_;
  std::vector<SampleTap> rows_;
  std::vector<SampleTap> columns_;
};

/// Writes an image into one sample of a network's input of 1, 3 or 4 channels.
void write_input(const ImageView& image, const Framing& framing, const View& input, int sample,
                 ThreadPool& pool);

/// From an image's bytes, with their channels side by side, to planes of floats from 0 to 1.
void bytes_to_planes(const std::uint8_t* bytes, const View& planes);

/// The resize of `write_input` for one image of floats from 0 to 1, between any two layouts. If the
/// numbers of channels differ, both must be 1, 3 or 4, and the image is converted as an 8-bit one
/// is.
void resize_floats(const ConstView& image, Fit fit, const View& to, ThreadPool& pool,
                   const InputRules& rules = {});

}  // namespace gloam::engine
