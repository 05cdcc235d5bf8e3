// A product of matrices that reads its weights where training keeps them. With few pixels, as at
// each step of a recurrent layer, packing them would take as long as the product itself.
//
// In a forward pass each filter's weights are adjacent, and the outputs are dot products. In the
// gradient of the input each channel's are, which is the order of a packed panel at a wider stride.

#include <algorithm>
#include <vector>

#include "core/backends/cpu/convolution.h"
#include "core/backends/cpu/packing.h"
#include "core/backends/cpu/simd/products.h"
#include "core/backends/cpu/simd/target.h"
#include "core/backends/cpu/work.h"
#include "core/base/system.h"

namespace gloam::backends::cpu {
namespace {

using graph::Convolution;

class UnpackedConvolution final : public Kernel {
 public:
  explicit UnpackedConvolution(const ConvolutionProblem& problem)
      : epilogue_(problem.op),
        weights_(problem.filters.weights),
        depth_(weights_.shape.sample_size()),
        pass_rows_(rows_in_a_pass(weights_.shape)),
        pixels_(problem.output.shape.pixels()),
        patch_stride_(problem.input.w_stride * problem.op.window.area()),
        lanes_(simd::current_target().lanes_for(weights_.shape.n)),
        panels_(cut_into_panels(weights_.shape.n, lanes_)),
        strips_(divide_up(pixels_, strip_pixels)),
        panel_sets_(std::min(
            std::max(divide_up(problem.threads, strips_), divide_up(weights_.shape.n, set_filters)),
            static_cast<int>(panels_.size()))) {}

  void run(const Launch& launch) const override {
    launch.pool.parallel_for(panel_sets_ * strips_, [&](int task, int thread) {
      const Range pixels = part_of(pixels_, strips_, task % strips_);
      const Range set = part_of(static_cast<int>(panels_.size()), panel_sets_, task / strips_);
      const auto panels = std::span(panels_).subspan(set.first, set.count());
      const int filter = panels.front().first_filter;
      const Block block{
          pixels.first,
          filter,
          {pixels.count(), panels.back().first_filter + panels.back().filters - filter}};
      if (weights_.c_stride == 1) {
        take_dot_products(launch, block);
      } else {
        add_rows(launch, block, panels, launch.scratch_of(thread));
      }
      epilogue_.apply(launch, {0, 0, pixels.first, filter}, block.extent);
    });
  }

  std::string name() const override { return "unpacked"; }

  std::size_t scratch_floats() const override {
    return std::size_t{1} * pass_rows_ * panels_.back().width;
  }

 private:
  /// A task's outputs stay in the cache while its weights go by.
  static constexpr int strip_pixels = 2 * simd::gemm_pixel_multiple;
  static constexpr int set_filters = 256;

  /// Unless the weights fit in the cache, each row of them is a stream from memory, and a processor
  /// prefetches only so many.
  static int rows_in_a_pass(const Shape& weights) {
    const bool fits = weights.size() * std::int64_t{sizeof(float)} <= l2_cache_bytes() / 2;
    return fits ? std::min(weights.sample_size(), 256) : 32;
  }

  simd::Pixels<const float> patches(const Launch& launch, const Block& block) const {
    return {launch.inputs[Convolution::x].data + block.pixel * patch_stride_, patch_stride_};
  }

  void take_dot_products(const Launch& launch, const Block& block) const {
    const float* const weights = launch.inputs[Convolution::weights].data;
    simd::dot_products({.inputs = patches(launch, block),
                        .filters = {weights + block.channel * weights_.n_stride, weights_.n_stride},
                        .depth = depth_,
                        .bias = launch.inputs[Convolution::bias].data + block.channel,
                        .output = block.of(launch.output),
                        .extent = block.extent});
  }

  void add_rows(const Launch& launch, const Block& block, std::span<const Panel> panels,
                float* scratch) const {
    for (std::ptrdiff_t k = 0; k < depth_; k += pass_rows_) {
      const auto rows = static_cast<int>(std::min<std::ptrdiff_t>(pass_rows_, depth_ - k));
      for (const Panel& panel : panels) {
        simd::Pixels<const float> weights{
            launch.inputs[Convolution::weights].data + k * weights_.c_stride + panel.first_filter,
            weights_.c_stride};
        if (panel.filters < panel.width) {  // whole vectors would reach past the weights
          pack_panel({{{panel.filters, rows}, 1, weights.stride}, weights.data},
                     {0, panel.filters, panel.width}, scratch);
          weights = {scratch, panel.width};
        }
        const Block part{block.pixel, panel.first_filter};
        const simd::Pixels<float> sums = part.of(launch.output);
        simd::gemm(
            {.pixels = block.extent.pixels,
             .patches = {.row_start = patches(launch, block).data,
                         .columns = block.extent.pixels,
                         .column_step = patch_stride_,
                         .run_offsets = {&k, 1},
                         .run_length = rows},
             .weights = weights.data,
             .weights_stride = weights.stride,
             .channels = panel.filters,
             .lanes = lanes_,
             .initial = k == 0 ? part.repeating(launch.inputs[Convolution::bias].data) : sums,
             .to = {sums}});
      }
    }
  }

  Epilogue epilogue_;
  Layout weights_;
  int depth_;
  int pass_rows_;
  int pixels_;
  std::ptrdiff_t patch_stride_;
  int lanes_;
  std::vector<Panel> panels_;
  int strips_;
  int panel_sets_;
};

}  // namespace

bool can_run_unpacked(const ConvolutionProblem& problem) {
  const ConstView& weights = problem.filters.weights;
  const graph::Window& window = problem.op.window;
  if (problem.op.groups > 1 || !is_evenly_spaced(problem.output)) return false;
  if (weights.c_stride != 1 && weights.n_stride != 1) return false;
  return is_pointwise(window, problem.input.shape, problem.output.shape) ||
         (takes_whole_samples(window, problem.input, problem.output.shape) &&
          weights.c_stride == 1 && weights.w_stride == weights.shape.c);
}

std::unique_ptr<Kernel> make_unpacked(const ConvolutionProblem& problem) {
  return std::make_unique<UnpackedConvolution>(problem);
}

}  // namespace gloam::backends::cpu
