#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/base/image.h"
#include "core/base/tensor.h"
#include "darknet/lower.h"
#include "darknet/weights.h"
#include "model/model_spec.h"

namespace gloam::darknet {

/// A cfg and the parameters that belong to it.
struct Model {
  Cfg cfg;
  Conventions conventions;
  /// For one input, at first of the cfg's size.
  Network network;
  Buffer parameters;
  /// The samples that the parameters were trained on.
  std::uint64_t seen = 0;
  /// The classes' names, if the file that held the network had them too.
  std::vector<std::string> own_names;

  /// The network for another input. Throws Error if that would need other parameters.
  Network network_for(const Shape& input, const Regime& regime = {}) const;
  /// One input of another width and height. Throws Error if the network does not take images.
  Shape input_of_size(int width, int height) const;
};

/// From a cfg's [net]. `sample_range` is gloam's own key, and Darknet ignores it.
ImageOptions image_options(const Section& net);

/// The keys of [net] that `input_rules` reads, which are gloam's own too.
constexpr std::string_view input_rule_keys[] = {
    "resampling", "placement", "crop_fraction", "pad_value", "bgr", "pixel_mean", "pixel_std"};
InputRules input_rules(const Section& net);

/// What `Fit::automatic` means, by the cfg and the dialect.
Fit detector_fit(const Model& model);
Fit classifier_fit(const Model& model);

/// A model whose parameters are left empty, for a caller that needs only shapes.
Model load_structure(Cfg cfg, Dialect dialect, Diagnostics& warnings);

/// For inference, which needs every array.
Model load_model(Cfg cfg, WeightsFile weights, Dialect dialect, Diagnostics& warnings);

/// What training starts from where it has no weights.
Buffer parameters_to_train(const Model& model, std::uint64_t seed);

/// For training, which also takes a file that ends early, or lacks what `dontload`,
/// `dontloadscales` and `numload` say. The rest starts from the seed.
Model load_to_train(Cfg cfg, WeightsFile weights, Dialect dialect, std::uint64_t seed,
                    Diagnostics& warnings);

/// The same for a training run, whose `weights` may be empty. What is saved of this model later
/// runs as it was trained, with no options.
Model load_for_run(Cfg cfg, const std::filesystem::path& weights, Dialect dialect,
                   std::uint64_t seed, Diagnostics& warnings);

}  // namespace gloam::darknet
