#pragma once

#include <map>
#include <span>

namespace gloam::audit {

/// A case in which a model and the labels agreed, or did not.
struct Trial {
  int class_id = 0;
  /// Whatever makes agreement likelier, such as the logit of the model's score.
  double evidence = 0;
  bool agrees = false;
};

/// How often a model and the labels agree, given the evidence and the class.
///
/// A briefly trained model gives 0.3 to objects that it is never wrong about, and any model is
/// wrong more often about some classes. So its scores are calibrated on the data set itself, which
/// works while most labels are right. This is Platt's scaling, with an offset for each class:
///
///     chance = sigmoid(slope * evidence + offset + the class's offset)
class Reliability {
 public:
  explicit Reliability(std::span<const Trial> trials);

  double chance(int class_id, double evidence) const;

 private:
  double slope_ = 1;
  double offset_ = 0;
  std::map<int, double> class_offsets_;
};

/// It is finite for 0 and 1 too.
double logit(double score);

}  // namespace gloam::audit
