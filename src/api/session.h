#pragma once

#include <memory>

#include "api/model_data.h"
#include "gloam/pixels.h"
#include "runtime/runner.h"
#include "vision/resize.h"

namespace gloam::detail {

/// What `Fit::automatic` means for a detector.
Fit detector_fit(const darknet::Model& model);

/// What a Detector and a Classifier have in common: a model, and a runner that takes images.
class Session {
 public:
  /// Whether the network's input is flipped left to right, after the image is placed on it.
  enum class Facing { as_given, mirrored };

  Session(const Model& model, const RunOptions& options);

  const ModelData& model() const { return *model_; }

  /// Runs the network on the image, and says how the image was placed.
  vision::Framing run(ImageView image, Fit fit, Facing facing = Facing::as_given);

  void sift_output(int index, const std::optional<backends::Sieve>& sieve) {
    runner_.sift_output(index, sieve);
  }
  ConstView output(int index) { return runner_.output(index); }

  /// For an output that is not finite.
  [[noreturn]] void fail_overflowed() const;

 private:
  std::shared_ptr<const ModelData> model_;
  runtime::Runner runner_;
};

}  // namespace gloam::detail
