#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "darknet/model.h"
#include "train/data/source.h"
#include "train/trainer/mini_batch_pass.h"
#include "train/trainer/optimizer.h"

namespace gloam::distributed {
class Group;
}

namespace gloam::train {

class Replica;

using data::Batching;

/// From [net]'s `batch`, `subdivisions` and `time_steps`.
Batching read_batching(const darknet::Section& net, Diagnostics& warnings);

/// Throws an Error that says what to set, unless each of so many ranks gets a subdivision.
void require_subdivisions_for(int ranks, const Batching& batching, const darknet::Section& net);

/// Throws an Error that names the first option which changes how Darknet trains, and which gloam
/// does not implement. None of them matters to inference.
void refuse_unsupported_training(const darknet::Cfg& cfg, const Batching& batching);

/// The learning rate of an iteration. The first is iteration 1.
using Schedule = std::function<double(std::int64_t iteration)>;

/// [net]'s burn-in and policy. The seed is for `policy=random`. Throws Error for a wrong option.
Schedule read_schedule(const darknet::Section& net, std::uint64_t seed = 0);

/// The weight of each mini-batch in the rolling statistics, at an iteration of a run that ends with
/// `last_iteration`, or has no end if that is 0.
///
/// At Darknet's rate they trail the weights by a hundred mini-batches, which is a third of a short
/// run. So such a run ends at the rate that takes 95% of them from its last tenth.
float rolling_rate_at(std::int64_t iteration, std::int64_t last_iteration,
                      const Batching& batching);

struct TrainerOptions {
  int threads = 1;
  /// For dropout and all else that is random. A run with the same seed gives the same bits.
  std::uint64_t seed = 0;
  /// Multiplies the cfg's learning rate.
  double rate_factor = 1;
  /// Where the run ends, for `rolling_rate_at`.
  std::int64_t last_iteration = 0;
  /// Of the images that it takes at first, and in validation. By default it is the cfg's.
  std::optional<Size> size;
};

struct IterationReport {
  std::int64_t iteration = 0;
  double rate = 0;
  /// As Darknet prints it: the mean over the layers that have a loss, for one sample.
  double loss = 0;
};

/// All that a Trainer holds between two iterations, besides what a weights file does. It is the
/// same on every back end.
struct TrainerState {
  std::int64_t updates = 0;  ///< Since the optimiser was reset.
  float loss_scale = 1;      ///< By which `momentum` is multiplied.
  /// Each of these four is in the order of the weights file, or is empty if it is not in use.
  std::vector<float> momentum;
  std::vector<float> first_moments;
  std::vector<float> second_moments;
  std::vector<float> average;
  /// As `Runner::state` gives it.
  std::vector<float> recurrent;

  friend bool operator==(const TrainerState&, const TrainerState&) = default;
};

/// Trains its own copy of a model. An iteration is
///
///     for (each of the subdivisions) {
///       trainer.set_input(images);
///       trainer.accumulate(truth);
///     }
///     trainer.update();
class Trainer {
 public:
  /// Starts from the model's parameters and `seen`, with no momentum. Throws Error for a training
  /// option that is wrong or not supported, and if there is not the memory.
  Trainer(const darknet::Model& model, const Batching& batching,
          std::shared_ptr<const backends::Backend> backend, const TrainerOptions& options = {});
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  /// From the next iteration on, shares the subdivisions with the group's other ranks, whose
  /// trainers must be just like this one: rank r of R takes r, r + R and so on, and `update` gives
  /// all of them the weights that one trainer would have. Only rank 0's `state` is then whole.
  /// There must be no more ranks than subdivisions, and the group must outlive the trainer.
  void join(distributed::Group& group);

  const Batching& batching() const { return batching_; }
  /// As lowered for one mini-batch. `resize` and `update` may replace it and the losses.
  const Network& network() const { return pass_->network(); }
  const Losses& losses() const { return pass_->losses(); }
  const Executor& executor() const { return executor_; }

  std::uint64_t seen() const { return seen_; }
  /// The iterations that are complete.
  std::int64_t iterations() const { return iterations_; }

  /// Writes the next mini-batch, just before `accumulate`, from values in NCHW order.
  void set_input(std::span<const float> planar) { pass_->set_input(planar); }
  /// Or from a tensor that is channels last, with no gaps.
  void copy_input(const ConstView& from) { pass_->copy_input(from); }

  /// Runs the mini-batch forward and backward, and gives a report for each of `losses`. Throws
  /// Error for a truth that is invalid, or Divergence, and then has added no gradient.
  std::span<const LossReport> accumulate(const Truth& truth);

  /// After a Divergence: runs that input again, and gives the first layer whose
  /// output is NaN or infinite. Recurrent layers are reset. It is the trainer's last use.
  std::optional<int> first_non_finite_layer(const ConstView& input) &&;

  /// Changes the weights, after a mini-batch for each of the subdivisions that it takes.
  IterationReport update();

  /// Takes images of another size from now on, with the same weights and momentum. If it throws
  /// Error, the old size still works. The memory for both is never held at once.
  void resize(int width, int height);

  /// Recurrent layers carry their state from one mini-batch to the next, but no gradient. These
  /// make them forget all sequences, or one. So do `resize`, and an update after which layers are
  /// unfrozen or the rolling rate changes.
  void reset_state() { pass_->runner().reset_state(); }
  void reset_state(int sequence);

  /// In the order of the weights file.
  Buffer parameters() const { return read_bank(VariableLayout::values); }
  /// The δ of the mini-batches since the last update, times `loss_scale`, plus SGD's momentum.
  Buffer gradients() const { return read_bank(VariableLayout::gradients); }

  /// The parameters, with the moving average in the place of those that have one. Empty until
  /// that has started.
  Buffer averaged_parameters() const;

  /// Between iterations.
  TrainerState state() const;
  /// Resumes from the state of a trainer of the same network. Returns false if that had another
  /// optimiser, or other sequences; what does not fit stays as it is.
  bool restore(const TrainerState& state);

  /// For mini-batches of the first size. It sees each update, and must not outlive the trainer.
  std::unique_ptr<MiniBatchPass> make_validation_pass() const;

  /// See `Runner::claim_memory`.
  void claim_memory() { pass_->runner().claim_memory(); }

  void set_stage_runner(StageRunner run) { executor_.run = std::move(run); }

 private:
  std::vector<Freezing> next_freezing() const;
  float rolling_rate(std::int64_t iteration) const;
  Size first_size() const;
  std::unique_ptr<MiniBatchPass> make_pass(int width, int height) const;
  Progress next_progress() const;
  Buffer read_bank(int bank) const;
  void write_bank(int bank, std::span<const float> in_file_order);

  darknet::Model structure_;  ///< Without parameters.
  Batching batching_;
  TrainerOptions options_;
  std::uint64_t seen_;
  std::int64_t iterations_;
  Schedule schedule_;
  UpdateRule rule_;
  Executor executor_;
  std::vector<Freezing> freezing_;
  Optimizer optimizer_;
  std::unique_ptr<MiniBatchPass> pass_;
  int rank_ = 0;
  int ranks_ = 1;
  std::unique_ptr<Replica> replica_;  ///< Null for a trainer on its own.
  /// Of the iteration that is under way.
  std::uint64_t seen_before_ = seen_;
  int next_subdivision_ = 0;
  double cost_ = 0;
};

}  // namespace gloam::train
