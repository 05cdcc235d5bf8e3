#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/tensor_view.h"
#include "base/thread_pool.h"
#include "runtime/plan.h"

namespace gloam::runtime {

/// What the runners of one training run have in common.
struct Shared {
  /// Where the plans' Variable nodes lie. It must come from the back end that made the plans.
  std::shared_ptr<backends::Memory> variables;
  /// With as many threads as the plan. If null, the runner has its own.
  std::shared_ptr<ThreadPool> pool;
};

/// The memory and threads with which one caller runs a plan. Running allocates nothing.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Plan> plan, Shared shared = {});

  const Plan& plan() const { return *plan_; }
  ThreadPool& pool() { return *shared_.pool; }

  /// Where to write an input. A run uses its memory for other things, so write it just before
  /// its stage.
  View input(int index) { return view(plan_->inputs[index]); }
  /// Writes an input from values in NCHW order.
  void set_input(int index, std::span<const float> planar);

  /// Runs a plan that has one stage, or the next stage of one that has more.
  void run(int stage = 0);
  /// Runs one step, for a caller that times or inspects each. They must be taken in order.
  void run_step(int index);

  /// Valid from the end of its stage until an input of the first stage is written.
  ConstView output(int index) { return view(plan_->outputs[index]); }

  /// Makes the recurrent layers forget all sequences, or one.
  void reset_state();
  void reset_state(int sequence);

 private:
  View view(const graph::Placement& place);

  std::shared_ptr<const Plan> plan_;
  Shared shared_;
  std::size_t scratch_stride_;
  Buffer arena_;  ///< The tensors, then each thread's scratch, and then the workspace.
  std::vector<std::vector<ConstView>> step_inputs_;
};

}  // namespace gloam::runtime
