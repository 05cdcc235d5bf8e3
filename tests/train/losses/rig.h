#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "support/files.h"
#include "support/models.h"
#include "train/losses/task_aligned.h"

namespace gloam::test {

/// The last loss of a network, with tensors that a test fills and reads. Their pixels have gaps
/// between them, which must be left alone.
class Rig {
 public:
  using Doubles = TensorView<const double>;

  /// The input starts as zeros. `words` are as for `lower_words`.
  explicit Rig(std::string_view words, Dialect dialect = Dialect::alexeyab, int batch = 1);

  const train::Loss& loss() const { return *losses.back(); }
  const Head& head() const { return network.heads.back(); }
  View input() { return {layout_, input_.data()}; }
  ConstView delta() const { return {layout_, delta_.data()}; }

  void randomize(Random& random, float low = -1, float high = 1);
  /// Sets the first entries of one box, or the first channels of a pixel.
  void set(const engine::Place& place, const std::vector<float>& values, int sample = 0);
  /// All of one box's δ, or one pixel's if the network has no head with anchors.
  std::vector<float> delta_at(const engine::Place& place = {}, int sample = 0) const;

  train::LossReport run(int threads = 1);
  std::vector<train::Assignment> assignments();

  /// Whether δ is the negative of this scalar's central differences, in every element.
  testing::AssertionResult descends(const std::function<double(const Doubles&)>& scalar);

  Network network;
  train::Losses losses;
  std::vector<std::vector<train::Object>> objects;
  std::vector<float> targets;
  /// Of the last run, as if the network had no other loss.
  train::Matching matching;
  train::Progress progress{.seen = 1'000'000};

 private:
  int entries() const;

  Layout layout_;
  std::vector<float> input_;
  std::vector<float> delta_;
};

/// The message with which `make_losses` rejects a cfg.
std::string training_error(std::string_view words, Dialect dialect = Dialect::alexeyab);

inline auto near(const std::vector<float>& expected, float tolerance = 1e-5F) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

float logit(float probability);
double sigmoid(double x);
double square(double x);
/// Of the logistic of `x`.
double binary_cross_entropy(double x, double target);
/// ln Σ exp over some of a pixel's channels.
double log_sum_exp(const double* first, int count, std::ptrdiff_t stride, double temperature = 1);

/// Roots a and b; c and d under a; e and f under b.
constexpr std::string_view six_class_tree = "a -1\nb -1\nc 0\nd 0\ne 1\nf 1\n";

}  // namespace gloam::test
