#pragma once

#include <memory>

#include "api/model_data.h"
#include "vision/image_runner.h"

namespace gloam::detail {

/// What a Detector and a Classifier have in common: a runner that keeps its model alive.
class Session : public vision::ImageRunner {
 public:
  Session(const Model& model, const RunOptions& options)
      : ImageRunner(ModelData::of(model)->darknet, ModelData::of(model)->plan(options)),
        data_(ModelData::of(model)) {}

  const ModelData& model() const { return *data_; }

 private:
  std::shared_ptr<const ModelData> data_;
};

}  // namespace gloam::detail
