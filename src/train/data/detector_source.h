#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/image.h"
#include "darknet/model.h"
#include "gloam/options.h"
#include "train/data/canvas.h"
#include "train/data/crop.h"
#include "train/data/detection_set.h"
#include "train/data/image_cache.h"
#include "train/data/source.h"

namespace gloam::data {

/// The size of a detector's input at each iteration, as the last head's `random` says.
class MultiScale {
 public:
  /// Throws Error if the network cannot take the sizes that would be drawn.
  explicit MultiScale(const darknet::Model& model);

  bool varies() const { return reach_ != 0; }

  /// It is drawn anew every 10 iterations.
  Size at(std::uint64_t seed, std::int64_t iteration) const;

  Size largest() const;

 private:
  Size smallest() const;
  Size scaled(float factor) const;
  void check_sizes(const darknet::Model& model, const darknet::Section& head) const;

  Size original_;
  bool is_pjreddie_;
  /// The largest factor, or 0 for a fixed size.
  float reach_ = 0;
  int step_ = 32;
  std::int64_t iterations_ = 0;
};

/// How the list is read as video, for `track=1`.
struct Tracking {
  /// From one of [net]'s `steps` on, there are this many times more clips in an iteration.
  struct Change {
    float iteration;
    float factor;
  };

  int fastest = 2;  ///< The largest stride through the list.
  int clips = 1;    ///< One after the other, in an iteration. At first.
  std::vector<Change> changes;

  /// The mini-batches through which one clip lasts.
  int clip_length(std::int64_t iteration, int subdivisions) const;
};

/// For `contrastive=1`: each two neighbouring sequences show the same images. They may differ in:
struct Pairing {
  bool framing = false;
  bool colour = false;
};

/// All that a cfg says about a detector's samples. docs/cfg.md explains each option.
struct DetectorAugmentation {
  enum class Mixing { none, mixup, mosaic };
  /// What is shown where a crop reaches past its image.
  enum class Padding { mean_colour, grey, edge };

  /// Throws Error for a value that means nothing, and warns of options that have no effect.
  DetectorAugmentation(const darknet::Model& model, const Batching& batching,
                       Diagnostics& warnings);

  /// The same windows with nothing changed in them, for the validation loss.
  DetectorAugmentation plain() const;

  int channels;
  ColourJitter colours;
  CropRule crop;
  /// In place of `crop`.
  std::optional<WindowRule> window;
  /// Of the samples, if it is not the network's.
  std::optional<Size> window_size;
  Padding padding = Padding::mean_colour;
  Mixing mixing = Mixing::none;
  /// A box is dropped if less than this share of it shows.
  float least_visible = 0;
  int blur = 0;
  float noise = 0;  ///< Its deviation, where white is 1.
  /// A box is dropped if it is narrower or lower than this share of the canvas, or else a pixel.
  std::optional<float> smallest_box;
  std::optional<Tracking> tracking;
  std::optional<Pairing> pairing;
  /// A larger image would give no sharper samples.
  Size enough;
};

/// Augmented samples for training, at whatever size each mini-batch has. Each pass takes every
/// image once, in a seeded order.
std::unique_ptr<const Source> make_detector_source(std::shared_ptr<const DetectionSet> set,
                                                   const DetectorAugmentation& augmentation,
                                                   const Batching& batching);

/// A detector's samples as detection will see them, for the validation loss. `fit` is `stretch` or
/// `letterbox`. The order is shuffled once for each pass, whatever the seed, so that the first few
/// are a fair sample. Time steps are neighbours in the list.
std::unique_ptr<const Source> make_fitted_source(std::shared_ptr<const DetectionSet> set,
                                                 const darknet::Model& model, Fit fit,
                                                 const Batching& batching);

}  // namespace gloam::data
