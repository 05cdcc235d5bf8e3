#include "tools/audit/reliability.h"

#include <algorithm>
#include <cmath>

namespace gloam::audit {
namespace {

constexpr int fitting_rounds = 40;
/// The weights of Gaussian priors. With few trials a score stands for itself, and a rare class
/// behaves as the others do.
constexpr double shared_prior = 0.25;
constexpr double class_prior = 1;

/// Newton's method for one parameter of a logistic regression.
class NewtonStep {
 public:
  void add(double input, double chance, bool agrees) {
    gradient_ += input * ((agrees ? 1 : 0) - chance);
    curvature_ += input * input * chance * (1 - chance);
  }

  /// `excess` is how far the parameter is above its prior. A whole step may overshoot.
  double size(double excess, double prior) const {
    return std::clamp((gradient_ - prior * excess) / (curvature_ + prior), -1.0, 1.0);
  }

 private:
  double gradient_ = 0;
  double curvature_ = 0;
};

}  // namespace

Reliability::Reliability(std::span<const Trial> trials) {
  for (int round = 0; round < fitting_rounds; ++round) {
    NewtonStep slope;
    for (const auto& [id, evidence, agrees] : trials) {
      slope.add(evidence, chance(id, evidence), agrees);
    }
    // More evidence never counts against a finding, even for a model that has learnt nothing.
    slope_ = std::max(0.1, slope_ + slope.size(slope_ - 1, shared_prior));

    NewtonStep offset;
    for (const auto& [id, evidence, agrees] : trials) offset.add(1, chance(id, evidence), agrees);
    offset_ += offset.size(offset_, shared_prior);

    std::map<int, NewtonStep> classes;
    for (const auto& [id, evidence, agrees] : trials) {
      classes[id].add(1, chance(id, evidence), agrees);
    }
    for (const auto& [id, step] : classes) {
      class_offsets_[id] += step.size(class_offsets_[id], class_prior);
    }
  }
}

double Reliability::chance(int class_id, double evidence) const {
  const auto own = class_offsets_.find(class_id);
  const double offset = offset_ + (own == class_offsets_.end() ? 0 : own->second);
  return 1 / (1 + std::exp(-(slope_ * evidence + offset)));
}

double logit(double score) {
  score = std::clamp(score, 1e-4, 1 - 1e-4);
  return std::log(score / (1 - score));
}

}  // namespace gloam::audit
