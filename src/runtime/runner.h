#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/tensor_view.h"
#include "base/thread_pool.h"
#include "runtime/plan.h"

namespace gloam::runtime {

/// The memory and threads with which one caller runs a plan. Running allocates nothing.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Plan> plan);

  const Plan& plan() const { return *plan_; }
  ThreadPool& pool() { return pool_; }

  /// Where to write an input. A run uses its memory for other things, so write it before each.
  View input(int index) { return view(plan_->inputs[index]); }
  /// Writes an input from values in NCHW order.
  void set_input(int index, std::span<const float> planar);

  void run();
  /// Runs one step, for a caller that times or inspects each. They must be taken in order.
  void run_step(int index);

  /// Valid from the end of a run until an input is written.
  ConstView output(int index) { return view(plan_->outputs[index]); }

 private:
  View view(const graph::Placement& place) { return {place.layout, arena_.data() + place.offset}; }

  std::shared_ptr<const Plan> plan_;
  std::size_t scratch_stride_;
  Buffer arena_;  ///< The tensors, and after them each thread's scratch.
  std::vector<std::vector<ConstView>> step_inputs_;
  ThreadPool pool_;
};

}  // namespace gloam::runtime
