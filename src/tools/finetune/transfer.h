#pragma once

#include <string>
#include <vector>

#include "core/base/text_file.h"
#include "darknet/model.h"
#include "tools/finetune/finetune.h"
#include "tools/project/dataset.h"

namespace gloam::finetune {

/// The model that a run starts from.
struct Pretrained {
  TextFile cfg;
  /// Of that text.
  darknet::Model model;
};

struct Transferred {
  std::string cfg;
  darknet::Model model;
};

/// The model with the data set's classes and the recipe, ready to train by the plan. It takes RGB
/// from 0 to 1, has its batch norms, and but for its new classes computes what it did. `kept`
/// says, for each class of the set, which of the model's it is, or -1.
Transferred transfer(Pretrained base, const project::Dataset& set, std::span<const int> kept,
                     const Plan& plan, const Request& request);

}  // namespace gloam::finetune
