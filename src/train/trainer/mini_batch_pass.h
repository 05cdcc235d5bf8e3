#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "darknet/model.h"
#include "train/losses/task_aligned.h"
#include "train/trainer/training_graph.h"

namespace gloam::train {

/// Forward, losses and backward, for one shape of mini-batch and one state of freezing.
class MiniBatchPass {
 public:
  /// The runner's outputs are the losses' inputs, then the observed values, then the probed δ. The
  /// δ of loss i goes to `taps.seeded[i]`. The executor must outlive the pass.
  MiniBatchPass(Network network, Losses losses, Taps taps, const VariableLayout& layout,
                const Executor& executor);

  const Network& network() const { return network_; }
  const Losses& losses() const { return losses_; }
  runtime::Runner& runner() { return *runner_; }
  /// The runner's input that takes the δ of `taps.seeded[index]`.
  int delta_input(int index) const {
    return static_cast<int>(network_.graph.inputs().size()) + index;
  }

  /// Between these two it has no runner, and so no memory for its tensors.
  void release_runner() { runner_.reset(); }
  void start_runner();

  /// Each run needs one of these before it, because it uses the input's memory for other things.
  void set_input(std::span<const float> planar);
  void copy_input(const ConstView& from);

  /// Runs the forward stage alone.
  void forward(std::uint64_t random_seed);
  /// After that: computes one loss, and gives its δ to the backward stage.
  LossReport evaluate(int index, const Truth& truth, const Progress& progress);
  /// Does both, for every loss. If a cost or a δ is not finite, it throws Divergence.
  std::span<const LossReport> run_forward(const Truth& truth, const Progress& progress,
                                          float loss_scale);
  /// Then adds `loss_scale` times each parameter's δ to the bank of gradients.
  void run_backward();

  /// For a network that was lowered for inference: runs it, and gives the loss of one sample, as in
  /// IterationReport. That may be NaN or infinite. Only the recurrent state changes.
  double validation_loss(const Truth& truth, const Progress& progress);

 private:
  /// With the matching of the last forward stage.
  Truth matched(Truth truth);

  const Executor& executor_;
  Network network_;
  Losses losses_;
  std::vector<LossReport> reports_;
  std::optional<Matching> matching_;
  std::shared_ptr<const runtime::Plan> plan_;
  std::unique_ptr<runtime::Runner> runner_;
  bool has_input_ = false;
  std::vector<float> unused_delta_;
};

/// The pass that trains the model on inputs of this shape. Throws Error if it cannot be trained.
std::unique_ptr<MiniBatchPass> make_training_pass(const darknet::Model& model, const Shape& input,
                                                  const darknet::Regime& regime,
                                                  const VariableLayout& layout,
                                                  const Executor& executor);

/// Thrown when a loss, or its δ, is NaN or infinite. The cause often lies in an earlier layer.
struct Divergence : Error {
  Divergence(const Location& where, const std::string& message, int its_layer)
      : Error(where, message), layer(its_layer) {}

  int layer;
};

/// Runs a network that was lowered for training forward, and gives the first layer whose output is
/// NaN or infinite. It moves the rolling statistics, as training does.
std::optional<int> first_non_finite_output(const Network& network, const VariableLayout& layout,
                                           const Executor& executor, const ConstView& input,
                                           std::uint64_t random_seed);

/// What is known of where a run's NaN or infinity began.
struct DivergenceSite {
  std::int64_t iteration = 0;
  /// The first layer whose output is NaN or infinite, if one is known.
  std::optional<int> first_output;
  /// The layer whose loss is, if one is.
  std::optional<int> loss;
};

/// Ends a run that has diverged.
struct Diverged : Error {
  using Error::Error;
};

bool are_finite(std::span<const float> values);

/// An error with the place, the likely causes and their fixes. The parameters are as they are now.
Diverged describe_divergence(const Network& network, std::span<const float> parameters,
                             const DivergenceSite& site);

}  // namespace gloam::train
