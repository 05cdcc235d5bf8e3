// The gradient of filters as a matrix product, transposed patches times the output's gradient. The
// register tile is that of a convolution, with weights in the place of pixels and pixels summed.
//
// A task goes through its slab a few output rows at a time. It copies its channels of the input
// rows under each, with the padding written out, and reads the patches where they lie in those.

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/backends/cpu/convolution.h"
#include "core/backends/cpu/filter_gradient.h"
#include "core/backends/cpu/packing.h"
#include "core/backends/cpu/simd/pixelwise.h"
#include "core/backends/cpu/simd/products.h"
#include "core/backends/cpu/simd/target.h"

namespace gloam::backends::cpu {
namespace {

class DirectFilterGradient final : public FilterGradientKernel {
 public:
  explicit DirectFilterGradient(const FilterGradientProblem& given)
      : FilterGradientKernel(given, cuts_for(given)),
        window_(given.op.window),
        columns_(columns_of(given)),
        lanes_(lanes_of(given)),
        panel_width_(lanes_ * simd::gemm_usual_panel(simd::current_target().registers)),
        line_floats_(covered(window_.x, columns_) * cuts().channels),
        row_floats_(window_.y.size * line_floats_),
        sum_floats_(std::ptrdiff_t{window_.area()} * cuts().channels * cuts().filters) {
    const std::ptrdiff_t fitting =
        std::min<std::ptrdiff_t>(pass_pixels / columns_, pass_floats / row_floats_);
    for (int row = 0; row < std::max<std::ptrdiff_t>(fitting, 1); ++row) {
      row_offsets_.push_back(row * row_floats_);
    }
  }

  std::string name() const override {
    return fmt::format("filter gradient direct {}x{}", window_.x.size, window_.y.size);
  }

  std::size_t scratch_floats() const override {
    return sum_floats_ + row_offsets_.size() * (columns_ * panel_width_ + row_floats_);
  }

 private:
  /// A pass's panel of the gradient stays in the first-level cache, and its inputs in the second.
  static constexpr int pass_pixels = 128;
  static constexpr int pass_floats = 64 * 1024;

  static bool goes_by_pixels(const FilterGradientProblem& given) {
    return is_pointwise(given.op.window, given.x.shape, given.dy.shape);
  }

  /// To a 1×1 window, each pixel is a row of its own.
  static int columns_of(const FilterGradientProblem& given) {
    return goes_by_pixels(given) ? 1 : given.dy.shape.w;
  }

  static int lanes_of(const FilterGradientProblem& given) {
    return simd::current_target().lanes_for(given.dy.shape.c / given.op.groups);
  }

  /// A task's sums stay in the second-level cache.
  static Cuts cuts_for(const FilterGradientProblem& given) {
    const Shape& weights = given.output.shape;
    const int area = given.op.window.area();
    return {.groups = given.op.groups,
            .filters = round_up(std::min(weights.n / given.op.groups, 128), lanes_of(given)),
            .channels = std::min(weights.c, area == 1   ? 240
                                            : area <= 9 ? 64
                                                        : 16),
            .units = given.dy.shape.pixels() / columns_of(given),
            .least_units = divide_up(1024, columns_of(given))};
  }

  const float* sum(const Task& task, float* scratch) const override {
    float* const sums = scratch;
    float* const panel = sums + sum_floats_;
    float* const inputs = panel + row_offsets_.size() * columns_ * panel_width_;
    const int passes = divide_up(task.units.count(), static_cast<int>(row_offsets_.size()));
    for (int pass = 0; pass < passes; ++pass) {
      const Range part = part_of(task.units.count(), passes, pass);
      const Range rows{task.units.first + part.first, task.units.first + part.end};
      const float* const x = gather(task.x, rows, inputs);
      for (int filter = 0; filter < task.dy.shape.c; filter += panel_width_) {
        const Block block{
            rows.first * columns_,
            filter,
            {rows.count() * columns_, std::min(panel_width_, task.dy.shape.c - filter)}};
        simd::Pixels<const float> dy = block.of(task.dy);
        // Whatever the spare lanes hold stays in spare lanes of the sums.
        if (const int width = round_up(block.extent.channels, lanes_);
            dy.stride != width || width != block.extent.channels) {
          simd::copy(dy, {panel, width}, block.extent);
          dy = {panel, width};
        }
        multiply(x, task.x.shape.c, rows.count(), dy, {sums + filter, cuts().filters}, pass > 0);
      }
    }
    return sums;
  }

  /// Gives what lies under each row of the output, `row_floats_` apart.
  const float* gather(const ConstView& x, Range rows, float* inputs) const {
    const simd::Pixels<float> copy{inputs, row_floats_};
    if (goes_by_pixels(problem())) {
      const simd::Pixels<const float> pixels = Block{rows.first, 0}.of(x);
      if (pixels.stride == row_floats_) return pixels.data;
      simd::copy(pixels, copy, {rows.count(), x.shape.c});
      return copy.data;
    }
    const int height = problem().dy.shape.h;
    for (int row = rows.first; row < rows.end; ++row) {
      for (int tap = 0; tap < window_.y.size; ++tap, inputs += line_floats_) {
        copy_padded_row(plane_of(x, row / height), window_.y.source(row % height, tap), window_.x,
                        columns_, x.shape.c, inputs);
      }
    }
    return copy.data;
  }

  void multiply(const float* inputs, int channels, int rows, simd::Pixels<const float> dy,
                simd::Pixels<float> sums, bool adds) const {
    simd::Gemm product{.patches = {.column_step = 1,
                                   .run_offsets = std::span(row_offsets_).first(rows),
                                   .run_length = columns_,
                                   .run_step = std::ptrdiff_t{window_.x.stride} * channels},
                       .weights = dy.data,
                       .weights_stride = dy.stride,
                       .channels = static_cast<int>(dy.stride),
                       .lanes = lanes_};
    simd::Patches& patches = product.patches;
    if (columns_ == 1) {
      patches.run_offsets = patches.run_offsets.first(1);
      patches.run_length = rows;
      patches.run_step = row_floats_;
    }
    // Without dilation a row of taps is one stretch of the input, and one product does them all.
    const bool is_dilated = window_.x.dilation > 1;
    const int products = is_dilated ? window_.y.size : 1;
    patches.columns = is_dilated ? channels : window_.x.size * channels;
    patches.row_step = is_dilated ? std::ptrdiff_t{window_.x.dilation} * channels : line_floats_;
    product.pixels = window_.area() / products * channels;
    for (int index = 0; index < products; ++index) {
      patches.row_start = inputs + index * line_floats_;
      product.to.output = {sums[index * product.pixels], sums.stride};
      if (adds) product.initial = product.to.output;
      simd::gemm(product);
    }
  }

  graph::Window window_;
  int columns_;
  int lanes_;
  int panel_width_;
  std::ptrdiff_t line_floats_;  ///< For one row of the input.
  std::ptrdiff_t row_floats_;   ///< For all that lie under one row of the output.
  std::ptrdiff_t sum_floats_;
  std::vector<std::ptrdiff_t> row_offsets_;  ///< Of the rows in a pass.
};

}  // namespace

std::unique_ptr<Kernel> make_direct(const FilterGradientProblem& problem) {
  return std::make_unique<DirectFilterGradient>(problem);
}

}  // namespace gloam::backends::cpu
