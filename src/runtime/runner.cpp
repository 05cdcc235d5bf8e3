#include "runtime/runner.h"

#include <algorithm>
#include <stdexcept>

#include "base/system.h"

namespace gloam::runtime {
namespace {

Buffer allocate_arena(std::size_t floats) {
  require_memory(static_cast<std::int64_t>(floats * sizeof(float)), "running the network");
  return Buffer(floats);
}

/// With a fixed number of channels, the compiler turns this into vector shuffles.
template <int Channels>
void interleave(const float* __restrict planes, std::ptrdiff_t plane_stride, int width,
                float* __restrict pixels) {
  for (int x = 0; x < width; ++x) {
    for (int c = 0; c < Channels; ++c) pixels[x * Channels + c] = planes[c * plane_stride + x];
  }
}

}  // namespace

Runner::Runner(std::shared_ptr<const Plan> plan, Shared shared)
    : plan_(std::move(plan)),
      shared_(std::move(shared)),
      scratch_stride_(round_up(plan_->scratch_floats, cache_line_floats)),
      arena_(allocate_arena(plan_->arena_floats + plan_->threads * scratch_stride_ +
                            plan_->workspace_floats)) {
  if (!shared_.pool) shared_.pool = std::make_shared<ThreadPool>(plan_->threads);
  reset_state();
  for (const Step& step : plan_->steps) {
    std::vector<ConstView>& views = step_inputs_.emplace_back();
    for (const Operand& operand : step.inputs) {
      if (const auto* const constant = std::get_if<ConstantOperand>(&operand)) {
        views.push_back({constant->layout, constant->data.data()});
      } else {
        views.push_back(view(std::get<graph::Placement>(operand)));
      }
    }
  }
}

View Runner::view(const graph::Placement& place) {
  return {place.layout,
          (place.is_variable ? shared_.variables->data() : arena_.data()) + place.offset};
}

void Runner::set_input(int index, std::span<const float> planar) {
  const View to = input(index);
  if (std::ssize(planar) != to.shape.size()) throw std::logic_error("the input has another size");
  const ConstView from{Layout::planar(to.shape), planar.data()};
  pool().parallel_for(to.shape.n * to.shape.h, [&](int row, int) {
    const int n = row / to.shape.h;
    const int y = row % to.shape.h;
    if (to.shape.c == 3 && to.w_stride == 3) {
      interleave<3>(from.pixel(n, y, 0), from.c_stride, to.shape.w, to.pixel(n, y, 0));
      return;
    }
    for (int x = 0; x < to.shape.w; ++x) {
      for (int c = 0; c < to.shape.c; ++c) to(n, c, y, x) = from(n, c, y, x);
    }
  });
}

void Runner::run(int stage) {
  for (int index = 0; index < std::ssize(plan_->steps); ++index) {
    if (plan_->steps[index].stage == stage) run_step(index);
  }
}

void Runner::run_step(int index) {
  const Step& step = plan_->steps[index];
  float* const scratch = arena_.data() + plan_->arena_floats;
  step.kernel->run({step_inputs_[index], view(step.output), pool(), scratch, scratch_stride_,
                    scratch + plan_->threads * scratch_stride_});
}

void Runner::reset_state() {
  for (const graph::Placement& state : plan_->states) {
    std::fill_n(view(state).data, state.layout.shape.size(), 0.0F);
  }
}

void Runner::reset_state(int sequence) {
  for (const graph::Placement& state : plan_->states) {
    const Shape& shape = state.layout.shape;
    if (sequence < 0 || sequence >= shape.n) throw std::out_of_range("there is no such sequence");
    std::fill_n(view(state).pixel(sequence, 0, 0), shape.sample_size(), 0.0F);
  }
}

}  // namespace gloam::runtime
