#pragma once

#include <limits>

#include "train/losses/losses.h"

namespace gloam::train {

/// Which objects a layer can learn from, and which of its classes their labels mean.
class ObjectRules {
 public:
  struct Needs {
    int classes = std::numeric_limits<int>::max();
    bool boxes = true;
    bool allows_class_only = false;
    /// How many values each mask must have; if 0, masks are not read.
    int mask_size = 0;
  };

  ObjectRules(const darknet::Section& section, const Needs& needs, std::vector<int> class_map = {});

  /// Throws Error unless each of the samples has a list of objects that the layer can use.
  void check(const Truth& truth, int samples) const;

  int class_of(const Object& object) const {
    return class_map_.empty() ? object.class_id : class_map_[object.class_id];
  }

 private:
  /// What is wrong with the object; empty if nothing is.
  std::string fault_of(const Object& object) const;

  std::string type_;
  Location where_;
  Needs needs_;
  std::vector<int> class_map_;
};

}  // namespace gloam::train
