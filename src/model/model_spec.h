#pragma once

#include <algorithm>
#include <any>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/image.h"
#include "core/base/sampled_image.h"
#include "core/base/tensor.h"
#include "gloam/options.h"
#include "model/network.h"

namespace gloam {

/// Grey, colour, or colour with a fourth band.
constexpr bool are_image_channels(int channels) {
  return channels == 1 || channels == 3 || channels == 4;
}

namespace runtime {
struct Plan;
}

/// A model's flat array of parameters, and the plans that hold packed copies of it. The specs of
/// one model at several input sizes share this.
class Parameters {
 public:
  explicit Parameters(Buffer owned) : owned_(std::move(owned)), values_(owned_.span()) {}
  /// The values are not copied, and must outlive every session that may still make a plan.
  explicit Parameters(std::span<const float> borrowed) : values_(borrowed) {}

  std::span<const float> values() const { return values_; }
  bool is_owner() const { return owned_.size() > 0; }

  /// For the last owner, who frees them while packing them. `values` is empty from then on.
  Buffer release() {
    values_ = {};
    return std::exchange(owned_, {});
  }

  /// The plan with this key if a session still uses one, or else the result of `make()`. So
  /// sessions with equal options share one copy of the packed weights.
  template <class Make>
  std::shared_ptr<const runtime::Plan> shared_plan(const std::vector<int>& key, const Make& make) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(plans_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<const runtime::Plan> plan = plans_[key].lock();
    if (!plan) plans_[key] = plan = make();
    return plan;
  }

 private:
  Buffer owned_;
  std::span<const float> values_;
  std::mutex mutex_;
  std::map<std::vector<int>, std::weak_ptr<const runtime::Plan>> plans_;
};

/// How an image is sampled. The defaults are Darknet's.
struct InputRules {
  /// Whether the image's edges meet the input's, as in OpenCV, and not its corner pixels. A
  /// centred image's size is then rounded to the nearest, and not down.
  bool aligns_edges = false;
  /// Whether a letterbox has all its padding to the right and below.
  bool is_at_top_left = false;
  /// The share of the image's shorter side that a centre crop keeps.
  float crop_fraction = 1;
  bool is_bgr = false;
  PixelValues values;

  /// Whether the input is RGB from 0 to 1.
  bool has_plain_colours() const {
    return !is_bgr && std::ranges::equal(values.gains, PixelValues{}.gains) &&
           std::ranges::equal(values.offsets, PixelValues{}.offsets);
  }
};

/// How an image becomes the network's input.
struct Preprocessing {
  /// What `Fit::automatic` stands for.
  Fit fit = Fit::stretch;
  InputRules rules;
  /// The keys of a cfg that state those rules, for an export to pass on.
  std::map<std::string, std::string> stated_rules;
  /// How image files are decoded.
  ImageOptions images;
  /// False if the input is a vector, which has no width and height.
  bool is_spatial = true;
  /// Where the input's channels, its width and a vector's length are set, for errors about them.
  Location channels_at;
  Location width_at;
  Location inputs_at;
};

/// How a network's outputs become results.
struct Selection {
  /// Suppression subtracts (centre distance² / enclosing diagonal²) to this power from the IoU,
  /// unless it is 0.
  float nms_distance_power = 0;
  /// Whether a classifier with a tree reports the inner classes as well as the leaves.
  bool reports_inner_classes = false;
  /// Whether a classifier's outputs still need a softmax.
  bool gives_logits = false;
  /// False for a detector that was trained to give each object one box.
  bool needs_nms = true;
  /// The most detections that such a detector gives, or 0 for any number.
  int most_detections = 0;

  /// The overlap above which a box is dropped. None is above 1.
  float nms_threshold(float asked) const { return needs_nms ? asked : 1; }
};

struct ClassNames {
  /// One for each class, unless the model was loaded without names.
  std::vector<std::string> names;
  /// Classes that no result shows. It is as long as `names`.
  std::vector<bool> hidden;
  /// The file that they were read from, if any.
  std::filesystem::path file;
  /// Whether no names were found, so that each class is called by its number.
  bool are_numbers = true;

  bool is_hidden(int class_id) const { return class_id < std::ssize(hidden) && hidden[class_id]; }
};

/// All that the engine needs to run a model, resolved once by the loader. It knows no file format.
struct ModelSpec {
  /// The file that defines the network, for messages.
  std::string file;
  /// For one sample.
  Network network;
  /// The network for another input. Throws Error if that would need other parameters.
  std::function<Network(const Shape& input)> lower;
  /// Empty if only the structure was loaded.
  std::shared_ptr<Parameters> parameters;
  Preprocessing preprocessing;
  Selection selection;
  ClassNames classes;
  /// Whether a list of images is one sequence, through which recurrent layers keep their state.
  bool tracks = false;
  /// What the loader made this from. Only the loader looks inside.
  std::any source;

  const Shape& input_shape() const { return network.input_shape(); }
  bool is_detector() const { return !network.heads.empty(); }
  /// Whether the input has a width and a height, and 1, 3 or 4 channels.
  bool takes_images() const { return preprocessing.is_spatial && has_image_channels(); }
  bool has_image_channels() const { return are_image_channels(input_shape().c); }

  bool is_recurrent() const {
    for (graph::Value value = 0; value < network.graph.size(); ++value) {
      if (network.graph[value].as<graph::State>()) return true;
    }
    return false;
  }

  /// The fit itself, unless it is `automatic`.
  Fit resolve(Fit fit) const { return fit == Fit::automatic ? preprocessing.fit : fit; }

  // These throw Error if the model cannot be used in that way.

  void require_detector() const {
    if (is_detector()) return;
    fail_at({file},
            "this has no [yolo] or [region] layer, so it cannot detect; use it to classify");
  }

  void require_classifier() const {
    if (!is_detector()) return;
    const Layer& head = network.layers[network.heads.front().layer];
    fail_at(head.where, "this [{}] makes the model a detector; use it to detect", head.type);
  }

  void require_image_channels() const {
    if (has_image_channels()) return;
    fail_at(preprocessing.channels_at,
            "channels={} does not suit images, which have 1, 3 or 4; for colour, set channels=3",
            input_shape().c);
  }
};

/// A spec is immutable once it is loaded, so any number of threads may share it.
using SharedModel = std::shared_ptr<const ModelSpec>;

}  // namespace gloam
