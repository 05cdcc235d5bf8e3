#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debug/readings.h"

namespace gloam::debug {

/// ‖one back end's tensor − the other's‖ / ‖the other's‖. It is infinite if either is not finite.
struct Difference {
  enum class Of {
    inference,  ///< A layer's output.
    training,   ///< A layer's output, or its rolling statistics.
    delta,      ///< The δ of a layer's output.
    gradient,   ///< The δ of an array of parameters.
  };

  Of of;
  int layer;
  std::string tensor;
  double error;
  /// Watching every layer keeps some from being fused, so the back end under test runs again, and
  /// only its final results are read.
  bool is_fused = false;

  bool is_backward() const { return of == Of::delta || of == Of::gradient; }
};

struct Tolerances {
  double forward;
  double backward;

  bool admit(const Difference& difference) const {
    return difference.error <= (difference.is_backward() ? backward : forward);
  }
};

/// Both give the differences in the order in which the tensors are worked out, so the first large
/// one is the cause of the others.
std::vector<Difference> compare_inference(const Specimen& specimen, const Bench& tested,
                                          const Bench& trusted);
std::vector<Difference> compare_training(const Specimen& specimen, const Bench& tested,
                                         const Bench& trusted);

}  // namespace gloam::debug
