#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/image.h"
#include "core/base/tensor.h"
#include "engine/npy.h"
#include "gloam/options.h"
#include "gloam/pixels.h"
#include "model/model_spec.h"

/// Tools that answer "why does my network not learn?".
namespace gloam::debug {

/// In NCHW order.
struct Tensor {
  Shape shape;
  std::vector<float> values;

  static Tensor copy_of(const ConstView& view);
  ConstView view() const { return {Layout::planar(shape), values.data()}; }
};

/// The Euclidean norm.
double norm(std::span<const float> values);

/// Of the finite values, but for the count of the others. NaN if there are none.
struct Statistics {
  double minimum = 0;
  double mean = 0;
  double maximum = 0;
  double zero_share = 0;
  std::int64_t non_finite = 0;

  static Statistics of(std::span<const float> values);
};

/// The network's input, a layer's output, or one branch of a recurrent layer at one time step.
struct TracedValue {
  int layer = -1;  ///< −1 for the input.
  std::optional<int> step;
  std::string_view branch;
  Tensor value;
  /// After a backward pass; among the branches, only for the state.
  std::optional<Tensor> delta;
};

/// The δ of one learned array.
struct ParameterGradient {
  int layer;
  std::string name;  ///< Such as "bias", or "self weights".
  Tensor delta;
};

struct LayerLoss {
  int layer;
  double cost;
};

struct Trace {
  /// The input, and then for each layer its branches step by step, and its output.
  std::vector<TracedValue> values;
  /// After a backward pass.
  std::vector<ParameterGradient> gradients;
  /// If there was a truth.
  std::vector<LayerLoss> losses;
  /// Where a NaN or an infinity first appears, such as "layer 2 [rnn], step 7, branch self".
  std::optional<std::string> first_non_finite;

  /// Writes each tensor as a file, such as 3.npy, 3_delta.npy or 3_step7_forget_gate.npy.
  void save(const std::filesystem::path& folder) const;
};

/// A loss for which a gradient check seeds a fixed δ.
struct SeededLoss {
  int layer;
  /// Whether Darknet's δ is the derivative of its loss.
  bool is_gradient;
};

struct GradientCheckOptions {
  /// A tensor with no more elements than this is probed at each. A larger one is probed along this
  /// many random directions, each of which moves every element.
  int probes = 2;
  double tolerance = 1e-5;
  /// The layers whose arrays are checked. Without any, all are, and the input too.
  std::vector<int> layers;
  /// 0 means one for each physical core.
  int threads = 1;
  /// Both are called on the caller's thread. Without any loss, the δ is seeded at the last layer.
  std::function<void(std::span<const SeededLoss>)> on_start;
  std::function<void(std::size_t done, std::size_t total)> on_progress;
};

/// What the probes of one tensor showed.
struct GradientCheck {
  int layer = -1;  ///< −1 for the network's input.
  std::string tensor;
  std::int64_t elements = 0;
  double norm = 0;  ///< Of the analytic gradient.
  int agreed = 0;
  int disagreed = 0;
  /// Those that every step size carried across a kink, where no derivative can be measured.
  int skipped = 0;
  double worst_error = 0;  ///< Relative, and among those that were not skipped.

  bool passes() const { return disagreed == 0 && agreed > 0; }
};

/// ‖one back end's tensor − the other's‖ / ‖the other's‖. It is infinite if either is not finite.
struct Difference {
  enum class Of {
    inference,  ///< A layer's output.
    training,   ///< A layer's output, or its rolling statistics.
    delta,      ///< The δ that a layer's readers send it.
    gradient,   ///< The δ of an array of parameters.
  };

  Of of;
  int layer;
  std::string tensor;
  double error;
  /// From the run of the whole network, and not of each layer alone.
  bool is_whole = false;
  double allowed = 0;

  bool is_backward() const { return of == Of::delta || of == Of::gradient; }
  bool passes() const { return error <= allowed; }
};

/// The largest relative errors that pass.
struct Tolerances {
  double forward;
  double backward;
};

struct CompareOptions {
  RunOptions tested;
  /// One of `algorithm_names`, which the cpu back end then takes wherever it applies.
  std::string algorithm;
  Backend trusted = Backend::reference;
  Tolerances tolerances{};
  bool skips_training = false;
  /// Gets the back ends' names, before anything runs.
  std::function<void(std::string_view tested, std::string_view trusted)> on_start;
};

/// The cpu back end's ways to work out a convolution.
std::vector<std::string> algorithm_names();

/// One layer's output as another program saved it.
struct DumpedLayer {
  int layer;
  std::filesystem::path file;
  /// As that of a Difference. It is infinite if the sizes differ.
  double error = 0;
  bool passes = false;
  /// Why it differs, if that can be told, such as "its values are interleaved".
  std::string cause;
  /// Whether the values are right, in another order.
  bool is_reordered = false;
};

/// A tensor as a grid of tiles. Unless they are `colour_filters`, values from −limit to limit run
/// from blue through white to red, and what is not finite is black.
struct Mosaic {
  enum class Tiles {
    channels,         ///< One for each channel of the first sample, in reading order.
    filters,          ///< One for each filter of one channel, in reading order.
    colour_filters,   ///< One for each filter that reads red, green and blue, with grey for 0.
    filter_channels,  ///< A row for each filter and a column for each channel, as far as they fit.
  };

  Image image;
  int rows = 0;
  int columns = 0;
  float limit = 0;
  Tiles tiles = Tiles::channels;
  Shape shape;  ///< Of the tensor.
};

/// Which boxes each head is trained on, for one image and its labels.
struct Assignments {
  struct Positive {
    int anchor;
    int column;
    int row;
    float objectness;
    float iou;
  };

  struct Head {
    int layer;
    std::vector<Positive> positives;
    int ignored = 0;
    int negative = 0;
  };

  std::vector<Head> heads;
  /// The input, once for each head (down) and anchor (across). Positive cells are green, ignored
  /// ones orange and negative ones dark. The labelled boxes are white.
  Image image;
};

/// What to run a network on. A model without weights is as training starts it.
struct DebugOptions {
  /// Without weights, use random ones among which no bias is 0 and no scale is 1.
  bool uses_random_weights = false;
  /// An image or a .npy file. Without one, the input is noise.
  std::filesystem::path input;
  /// In place of a .npy file.
  std::optional<engine::NpyArray> array;
  Fit fit = Fit::automatic;
  /// Shrink the noise to about this many pixels across, if the network allows.
  std::optional<int> side;
  /// Samples or sequences, and time steps. 0 chooses a default, and a .npy file gives its own.
  int batch = 0;
  int steps = 0;
  std::uint64_t seed = 0;
};

/// Whether `DebugOptions::input` would be read as a .npy file.
bool is_npy_path(const std::filesystem::path& path);

class Subject;

/// One network and one input, to be examined. The layers that its calls take must exist.
class Debugger {
 public:
  Debugger(SharedModel model, const DebugOptions& options, const WarningHandler& on_warning);
  ~Debugger();

  /// As it was loaded.
  const Network& network() const;
  /// One time step of the input.
  Shape input_shape() const;
  int steps() const;

  Trace trace_inference(const RunOptions& run) const;
  /// `truth` is a label file, or a .npy file of targets. Without one, the δ are fixed and random.
  Trace trace_training(const RunOptions& run, const std::filesystem::path& truth) const;

  /// Compares the backward pass with central differences.
  std::vector<GradientCheck> check_gradients(const GradientCheckOptions& options) const;

  /// The differences at inference and then in training, in the order of their computation.
  std::vector<Difference> compare_backends(const CompareOptions& options) const;
  /// The layers with a convolution that this algorithm can work out.
  std::vector<int> layers_for(std::string_view algorithm) const;
  /// The differences between a recurrent network's runs on all steps at once and on one at a time.
  std::vector<Difference> compare_streaming(const RunOptions& run, double tolerance) const;
  /// For each file in the folder that is named after a layer, such as 3.npy, in the layers' order.
  std::vector<DumpedLayer> compare_dump(const std::filesystem::path& folder, const RunOptions& run,
                                        double tolerance) const;

  /// The layer must be [convolutional] or [connected].
  Mosaic draw_filters(int layer, const RunOptions& run) const;
  Mosaic draw_feature_maps(int layer, const RunOptions& run) const;
  Assignments draw_assignments(const std::filesystem::path& labels, const RunOptions& run) const;

 private:
  std::unique_ptr<const Subject> subject_;
};

}  // namespace gloam::debug
