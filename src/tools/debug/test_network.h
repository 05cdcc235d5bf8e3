#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/backends/backend.h"
#include "darknet/model.h"
#include "tools/debug/debug.h"
#include "train/losses/loss.h"

/// What debug.h is made of, for a network that is in memory and any back end. Unit tests use it
/// too.
namespace gloam::debug {

/// Uniform from −1 to 1, and the same for the same seed and salt.
std::vector<float> noise(std::int64_t count, std::uint64_t seed, int salt);

/// A network with all that it takes to run it once.
struct TestNetwork {
  Network network;
  std::vector<float> parameters;
  std::vector<float> input;
  std::uint64_t seed = 0;
  /// In training: the losses from which a δ flows, and where it starts. Without any loss, that is
  /// the last layer's output.
  train::Losses losses;
  std::vector<graph::Value> seeded;

  /// For a graph that was cut apart: the values of its last inputs, and the δ of the last seeded.
  std::vector<Tensor> given_inputs;
  std::vector<Tensor> given_deltas;

  bool is_training() const { return !seeded.empty(); }
  /// At one of `seeded`: the δ that is given, or else a random one that stands in for a loss's.
  std::vector<float> fixed_delta(int index) const;
};

/// The input is noise. Without any `parameters` it gets random ones, among which no bias is 0 and
/// no scale is 1, so that each has an effect.
TestNetwork make_test_network(const darknet::Model& model, std::span<const float> parameters,
                              const Shape& input, const darknet::Regime& regime,
                              std::uint64_t seed);

inline TestNetwork make_test_network(const darknet::Model& model, const Shape& input,
                                     const darknet::Regime& regime, std::uint64_t seed) {
  return make_test_network(model, model.parameters.span(), input, regime, seed);
}

/// Without weights, a [connected] layer is free to take another size.
Network network_at(const darknet::Model& model, bool has_weights, const Shape& input,
                   const darknet::Regime& regime);

/// ‖tested − trusted‖ / ‖trusted‖, or infinity if either is not finite.
double relative_error(std::span<const float> tested, std::span<const float> trusted,
                      double least_norm = 0);

/// Such as "bias", or "self weights".
std::string name_of(const ParameterArray& array);

/// Samples seen, after which [region] has long stopped pulling every box to its anchor.
constexpr std::uint64_t long_trained = 1 << 30;

/// Where to run.
struct Target {
  const backends::Backend& backend;
  int threads = 1;
};

/// The back end and the threads that a user asks for.
struct OwnedTarget {
  explicit OwnedTarget(const RunOptions& run);
  OwnedTarget(std::unique_ptr<backends::Backend> made, int threads);

  std::unique_ptr<backends::Backend> backend;
  Target target;
};

/// What one pass gave, copied to the host.
struct PassResult {
  std::vector<Tensor> values;  ///< One for each observed value.
  std::vector<Tensor> deltas;  ///< One for each probed value.
  /// In the order of the weights file: the δ of each learned array, and the rolling statistics
  /// after the pass.
  std::vector<float> arrays;
  /// One for each loss, if there was a truth.
  std::vector<train::LossReport> reports;

  std::span<const float> of(const ParameterArray& array) const {
    return std::span(arrays).subspan(array.offset, array.shape.size());
  }
};

/// The output of each layer.
std::vector<graph::Value> layer_outputs(const Network& network);

/// For a test network that was made for inference.
PassResult run_forward(const TestNetwork& test, std::span<const graph::Value> observed,
                       const Target& target);

/// Forward and backward, for a test network that was made for training. Without a truth, the δ are
/// the test network's fixed ones.
PassResult run_training(const TestNetwork& test, std::span<const graph::Value> observed,
                        std::span<const graph::Value> probed, const Target& target,
                        const train::Truth* truth = nullptr);

Trace trace_forward(const TestNetwork& test, const Target& target);
/// Without a truth, the δ are the test network's fixed ones.
Trace trace_training(const TestNetwork& test, const Target& target, const train::Truth* truth);

/// Compares the backward pass with central differences of Σ δ · y, where y are the test network's
/// seeded values and δ its fixed ones. All is in double precision, from a random recurrent state.
///
/// Where the backward pass is by design not the derivative, the function that is differenced is
/// the one that it does differentiate: what is detached stays fixed, ties in a maxpool stay broken,
/// and binary weights and signs move as their straight-through estimators say.
std::vector<GradientCheck> check_gradients(const TestNetwork& test,
                                           const GradientCheckOptions& options = {});

/// The back end under test runs twice. First each layer gets the trusted back end's inputs and δ,
/// so that no error passes from one to the next. Then the network runs whole, as it
/// would in use, with its layers fused.
///
/// A deep network magnifies rounding. So the second run may also differ by twice as much as the
/// trusted back end does from itself, when each parameter changes by a tenth of the forward
/// tolerance.
///
/// The differences come in the order in which their tensors are computed.
std::vector<Difference> compare_backends(const TestNetwork& test, const Target& tested,
                                         const Target& trusted, const Tolerances& tolerances);

/// These are for a test network that was made for inference.

/// Each layer's outputs from `frame`, the network for one step, against those of the whole.
std::vector<Difference> compare_streaming(const TestNetwork& whole, const Network& frame,
                                          const Target& target, double tolerance);
std::vector<DumpedLayer> compare_dump(const TestNetwork& test, int steps,
                                      const std::filesystem::path& folder, const Target& target,
                                      double tolerance);

Mosaic draw_filters(const TestNetwork& test, int layer, const Target& target);
Mosaic draw_feature_maps(const TestNetwork& test, int layer, const Target& target);
/// For the first sample, which has these objects.
Assignments draw_assignments(const darknet::Model& model, const TestNetwork& test,
                             const std::vector<train::Object>& objects, const Target& target);

}  // namespace gloam::debug
