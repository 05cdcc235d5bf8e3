// A transposed convolution as ordinary ones. At stride s, the output cells with the same remainder
// modulo s are all reached by the same taps. Each such phase is a convolution at stride 1 with just
// those taps, flipped, and with filters and channels swapped. No zeros are put between the inputs.

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/backends/cpu/convolution.h"
#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/simd/pixelwise.h"
#include "core/backends/cpu/work.h"

namespace gloam::backends::cpu {
namespace {

using graph::TransposedConvolution;

/// A phase along one axis.
struct PhaseAxis {
  int first_cell;
  int cell_step;
  int cells;
  int first_tap = 0;  ///< Of the original taps, which the window takes backwards.
  int tap_step = 0;
  graph::WindowAxis window{.size = 0};
};

std::vector<PhaseAxis> phases_along(graph::WindowAxis axis, int input, int output) {
  // The stride means nothing to a single window. This one gives each tap a phase to itself.
  if (input == 1) axis.stride = axis.reach();
  const int common = std::gcd(axis.stride, axis.dilation);

  std::vector<PhaseAxis> phases;
  for (int first = 0; first < std::min(axis.stride, output); ++first) {
    PhaseAxis phase{first, std::min(axis.stride, output), (output - first - 1) / axis.stride + 1};
    phase.tap_step = -std::min(axis.stride / common, axis.size);
    phase.window.dilation = axis.dilation / common;
    for (int tap = 0; tap < axis.size; ++tap) {
      const int distance = axis.source(0, tap) - first;
      if (distance % axis.stride != 0) continue;
      ++phase.window.size;
      phase.window.pad_before = distance / axis.stride;
      phase.first_tap = tap;
    }
    phases.push_back(phase);
  }
  return phases;
}

struct Phase {
  PhaseAxis y;
  PhaseAxis x;
  std::unique_ptr<Kernel> kernel;  ///< Null if no tap reaches these cells.

  Layout cells_in(const Layout& whole) const {
    const Shape shape{whole.shape.n, whole.shape.c, y.cells, x.cells};
    if (y.cells * x.cells == 1) return Layout::channels_last(shape, whole.n_stride);
    return {shape, whole.n_stride, 1, y.cell_step * whole.h_stride, x.cell_step * whole.w_stride};
  }

  template <class T>
  TensorView<T> cells_of(const TensorView<T>& whole) const {
    return {cells_in(whole), whole.pixel(0, y.first_cell, x.first_cell)};
  }

  ConstView taps_of(const ConstView& weights, int groups) const {
    return {{{weights.shape.c, weights.shape.n / groups, y.window.size, x.window.size},
             weights.c_stride,
             weights.n_stride,
             y.tap_step * weights.h_stride,
             x.tap_step * weights.w_stride},
            weights.data ? weights.pixel(0, y.first_tap, x.first_tap) : nullptr};
  }
};

class TransposedKernel final : public Kernel {
 public:
  TransposedKernel(const TransposedConvolution& op, const Signature& signature,
                   std::optional<Algorithm> forced)
      : groups_(op.groups), zeros_(op.shape.c) {
    const ConstView& in = signature.inputs[TransposedConvolution::x];
    const ConstView& weights = signature.inputs[TransposedConvolution::weights];
    const std::vector<PhaseAxis> columns = phases_along(op.window.x, in.shape.w, op.shape.w);
    for (const PhaseAxis& y : phases_along(op.window.y, in.shape.h, op.shape.h)) {
      for (const PhaseAxis& x : columns) {
        Phase& phase = phases_.emplace_back(Phase{y, x});
        const graph::Window window{y.window, x.window};
        if (window.area() == 0) continue;
        const Filters filters{phase.taps_of(weights, groups_),
                              weights.shape.n / groups_ * weights.n_stride, zeros_.data()};
        phase.kernel = make_convolution(
            {{window, groups_}, in, filters, phase.cells_in(signature.output), signature.threads},
            forced);
        scratch_floats_ = std::max(scratch_floats_, phase.kernel->scratch_floats());
        workspace_floats_ = std::max(workspace_floats_, phase.kernel->workspace_floats());
        has_packed_ = has_packed_ && phase.kernel->has_packed(graph::Convolution::weights);
        name_ = "transposed " + phase.kernel->name();
      }
    }
  }

  void run(const Launch& launch) const override {
    const bool has_residual = launch.inputs.size() > TransposedConvolution::residual;
    const ConstView zeros{{{.c = launch.output.shape.c}, 0, 1}, zeros_.data()};
    for (const Phase& phase : phases_) {
      const std::array inputs{
          launch.inputs[TransposedConvolution::x],
          phase.taps_of(launch.inputs[TransposedConvolution::weights], groups_), zeros,
          has_residual ? phase.cells_of(launch.inputs[TransposedConvolution::residual]) : zeros};
      Launch part = launch;
      part.inputs = std::span(inputs).first(launch.inputs.size() + 1);
      part.output = phase.cells_of(launch.output);
      if (phase.kernel) {
        phase.kernel->run(part);
        continue;
      }
      for_each_row(part, [&](int n, int y) {
        simd::copy(row_of(inputs.back(), n, y), row_of(part.output, n, y),
                   {part.output.shape.w, part.output.shape.c});
      });
    }
  }

  std::string name() const override { return name_; }
  std::size_t scratch_floats() const override { return scratch_floats_; }
  std::size_t workspace_floats() const override { return workspace_floats_; }

  bool has_packed(int input) const override {
    return has_packed_ && input == TransposedConvolution::weights;
  }

 private:
  int groups_;
  std::vector<float> zeros_;  ///< For a bias, and for a missing residual.
  bool has_packed_ = true;
  std::vector<Phase> phases_;
  std::string name_ = "transposed";
  std::size_t scratch_floats_ = 0;
  std::size_t workspace_floats_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const TransposedConvolution& op, const Signature& signature,
                                    std::optional<Algorithm> forced) {
  return std::make_unique<TransposedKernel>(op, signature, forced);
}

}  // namespace gloam::backends::cpu
