#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "engine/resize.h"
#include "tools/debug/test_network.h"

namespace gloam::debug {

/// A model, and the input on which it is examined, as its file gave it.
class Subject {
 public:
  Subject(SharedModel spec, DebugOptions options, WarningHandler on_warning);

  const ModelSpec& spec() const { return *spec_; }
  /// Its own `parameters` are empty.
  const darknet::Model& model() const;
  /// Empty if the model has none.
  std::span<const float> weights() const { return spec_->parameters->values(); }

  /// False if the input is noise.
  bool has_input() const { return options_.array || image_; }
  const std::optional<Image>& image() const { return image_; }
  /// How an image lies in the input.
  engine::Framing framing(const ImageView& image) const {
    return {spec_->resolve(options_.fit), image, shape_, spec_->preprocessing.rules};
  }
  /// Of one time step.
  const Shape& shape() const { return shape_; }
  int steps() const { return steps_; }

  /// The network for one time step, at inference.
  Network frame() const { return network_at(model(), !weights().empty(), shape_, {}); }
  /// For all the steps.
  TestNetwork make(bool is_training) const;

  /// The objects of a label file, as they lie in the network's input.
  std::vector<train::Object> read_labels(const std::filesystem::path& path) const;

 private:
  /// Makes the input as near to `side` pixels across as the layers and the weights allow.
  void shrink(int side);
  void read_image();

  SharedModel spec_;
  DebugOptions options_;
  WarningHandler on_warning_;
  Shape shape_;
  int steps_;
  std::optional<Image> image_;
};

}  // namespace gloam::debug
