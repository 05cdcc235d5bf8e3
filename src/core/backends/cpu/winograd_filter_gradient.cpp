// The gradient of 3×3 filters by the transpose of Winograd's F(6×6, 3×3).
//
// A task transforms its channels of the input and its filters of the output's gradient, a few tiles
// at a time. At each pair of points it adds their product, channels × slots times slots × filters,
// to its sums, and at the end transforms those back to nine taps.

#include <algorithm>
#include <array>

#include "core/backends/cpu/filter_gradient.h"
#include "core/backends/cpu/simd/products.h"
#include "core/backends/cpu/simd/target.h"
#include "core/backends/cpu/winograd_tiles.h"
#include "core/base/tensor.h"

namespace gloam::backends::cpu {
namespace {

constexpr int point_pairs = simd::most_points * simd::most_points;

/// The most filters, and the most channels, in the smaller tasks.
constexpr int least_block = 64;

Tiling tiling_of(const FilterGradientProblem& problem) {
  return {problem.dy.shape, problem.op.window, simd::largest_tile};
}

class WinogradFilterGradient final : public FilterGradientKernel {
 public:
  WinogradFilterGradient(const FilterGradientProblem& given, const simd::Target& target)
      : FilterGradientKernel(given, cuts_for(given, target.lanes)),
        tiling_(tiling_of(given)),
        lanes_(target.lanes),
        panel_width_(lanes_ * simd::gemm_usual_panel(target.registers)),
        channel_floats_(round_up(cuts().channels, lanes_)),
        row_floats_(spread(channel_floats_ + cuts().filters)),
        pass_tiles_(pass_rows / (tiling_.tile_of(0).y.slots() * tiling_.tile_of(0).x.slots())),
        sum_stride_(spread(cuts().channels * cuts().filters)) {
    for_each_point(
        [&](int y, int x) { sum_offsets_[y][x] = (y * simd::most_points + x) * sum_stride_; });
  }

  std::string name() const override { return "filter gradient " + tiling_.name(); }

  /// The taps take the place of the transformed tiles.
  std::size_t scratch_floats() const override {
    return point_pairs * sum_stride_ + std::max(pass_rows * row_floats_, 9 * sum_stride_);
  }

 private:
  static constexpr int pass_rows = 40 * point_pairs;
  static constexpr int least_slab_tiles = 128;

  /// Blocks of twice the side transform each tile half as often, so they are taken if there are
  /// still enough for the threads. The slabs, and so the bits, are the same either way.
  static Cuts cuts_for(const FilterGradientProblem& given, int lanes) {
    const Shape& dy = given.dy.shape;
    const int channels = given.x.shape.c;
    const auto blocks = [&](int side) { return divide_up(dy.c, side) * divide_up(channels, side); };
    const int tiles = tiling_of(given).tiles();
    int side = least_block;
    const int slabs = slabs_for(tiles / least_slab_tiles, blocks(side));
    if (slabs * blocks(2 * side) >= 2 * given.threads) side *= 2;
    return {.groups = 1,
            .filters = round_up(std::min(dy.c, side), lanes),
            .channels = std::min(channels, side),
            .units = tiles,
            .least_units = tiles / slabs};
  }

  /// The extra line keeps what lies this far apart out of the same cache set.
  static int spread(int floats) { return floats + static_cast<int>(cache_line_floats); }

  const float* sum(const Task& task, float* sums) const override {
    // A slot's row has its inputs, and then its gradients.
    float* const rows = sums + point_pairs * sum_stride_;
    const int passes = divide_up(task.units.count(), pass_tiles_);
    for (int pass = 0; pass < passes; ++pass) {
      const Range part = part_of(task.units.count(), passes, pass);
      const Range tiles{task.units.first + part.first, task.units.first + part.end};
      const BlockLayout layout(tiling_, tiling_.count_kinds(tiles), row_floats_);
      transform(task, tiles, layout, rows);
      for_each_point([&](int y, int x) {
        const Range mine = layout.rows_at[y][x];
        float* const own_sums = sums + sum_offsets_[y][x];
        if (mine.count() > 0) {
          // The next pair's sums and rows follow these.
          const int ahead = std::min(mine.count(), layout.rows - mine.end);
          multiply(task, rows + mine.first * row_floats_, mine.count(), own_sums, pass > 0,
                   {std::span(own_sums + sum_stride_, sum_stride_),
                    std::span(rows + mine.end * row_floats_, ahead * row_floats_)});
        } else if (pass == 0) {
          std::fill_n(own_sums, sum_stride_, 0.0F);
        }
      });
    }
    const int count = task.x.shape.c * cuts().filters;
    simd::winograd_weights_gradient(tiling_.tile_of(0), {sums, sum_offsets_}, count, {rows, count});
    return rows;
  }

  void transform(const Task& task, Range tiles, const BlockLayout& layout, float* rows) const {
    const graph::Window& window = problem().op.window;
    tiling_.for_each(tiles, [&](const Tiling::Place& at, int index) {
      const simd::Tile tile = tiling_.tile_of(at.kind);
      float* const row = rows + index * row_floats_;
      simd::winograd_input(tile, plane_of(task.x, at.n), window.y.source(at.y),
                           window.x.source(at.x), task.x.shape.c, {row, layout.offsets[at.kind]});
      simd::winograd_output_gradient(tile, plane_of(task.dy, at.n), at.y, at.x, task.dy.shape.c,
                                     {row + channel_floats_, layout.offsets[at.kind]});
    });
  }

  void multiply(const Task& task, const float* rows, int count, float* sums, bool adds,
                const simd::Upcoming& upcoming) const {
    static constexpr std::array<std::ptrdiff_t, 1> one_run{0};
    simd::Gemm product{.pixels = task.x.shape.c,
                       .patches = {.row_start = rows,
                                   .columns = task.x.shape.c,
                                   .column_step = 1,
                                   .run_offsets = one_run,
                                   .run_length = count,
                                   .run_step = row_floats_},
                       .weights_stride = row_floats_,
                       .lanes = lanes_,
                       .upcoming = upcoming};
    for (int filter = 0; filter < task.dy.shape.c; filter += panel_width_) {
      product.weights = rows + channel_floats_ + filter;
      product.channels = round_up(std::min(panel_width_, task.dy.shape.c - filter), lanes_);
      product.to.output = {sums + filter, cuts().filters};
      if (adds) product.initial = product.to.output;
      simd::gemm(product);
      product.upcoming = {};
    }
  }

  Tiling tiling_;
  int lanes_;
  int panel_width_;
  int channel_floats_;
  int row_floats_;
  int pass_tiles_;
  int sum_stride_;  ///< From one pair of points to the next.
  simd::SlotOffsets sum_offsets_{};
};

}  // namespace

/// In vector multiply-adds for a block of weights, as in convolution.cpp. Each block transforms its
/// own inputs, and its sums at the end.
bool winograd_pays(const FilterGradientProblem& problem) {
  constexpr double cost_of_transforming = 10;
  const Shape& dy = problem.dy.shape;
  const int lanes = simd::current_target().lanes;
  const int channels = std::min(problem.x.shape.c, least_block);
  const int filter_vectors = divide_up(std::min(dy.c, least_block), lanes);
  const double weight_vectors = channels * filter_vectors;
  const double slots = tiling_of(problem).slots();
  const double transformed =
      slots * (divide_up(channels, lanes) + filter_vectors) + point_pairs * weight_vectors;
  return slots * weight_vectors + transformed * cost_of_transforming <
         9 * weight_vectors * dy.pixels();
}

std::unique_ptr<Kernel> make_winograd(const FilterGradientProblem& problem) {
  return std::make_unique<WinogradFilterGradient>(problem, simd::current_target());
}

}  // namespace gloam::backends::cpu
