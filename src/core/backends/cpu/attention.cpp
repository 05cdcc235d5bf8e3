// Attention as two matrix products. A task packs one head's keys and values, and then takes its
// queries through both products a block at a time, so that their scores never leave the cache.

#include <algorithm>
#include <vector>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/packing.h"
#include "core/backends/cpu/simd/pixelwise.h"
#include "core/backends/cpu/simd/products.h"
#include "core/backends/cpu/simd/target.h"

namespace gloam::backends::cpu {
namespace {

/// The right side of a product, `depth` × `columns`.
class RightSide {
 public:
  RightSide(int depth, int columns)
      : depth_(depth),
        columns_(columns),
        lanes_(simd::current_target().lanes_for(columns)),
        panels_(cut_into_panels(columns, lanes_)) {}

  std::size_t floats() const {
    return round_up(std::size_t{1} * depth_ * round_up(columns_, lanes_), cache_line_floats);
  }

  void pack(const float* from, std::ptrdiff_t column_stride, std::ptrdiff_t depth_stride,
            float* packed) const {
    for (const Panel& panel : panels_) {
      pack_panel({{{columns_, depth_}, column_stride, depth_stride}, from}, panel,
                 packed + std::ptrdiff_t{panel.first_filter} * depth_);
    }
  }

  void multiply(simd::Pixels<const float> left, int rows, const float* packed,
                simd::Pixels<float> to) const {
    constexpr std::ptrdiff_t start = 0;
    for (const Panel& panel : panels_) {
      simd::gemm({.pixels = rows,
                  .patches = {.row_start = left.data,
                              .columns = rows,
                              .column_step = left.stride,
                              .run_offsets = {&start, 1},
                              .run_length = depth_},
                  .weights = packed + std::ptrdiff_t{panel.first_filter} * depth_,
                  .channels = panel.filters,
                  .lanes = lanes_,
                  .to = {{to.data + panel.first_filter, to.stride}}});
    }
  }

 private:
  int depth_;
  int columns_;
  int lanes_;
  std::vector<Panel> panels_;
};

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const graph::Attention& op, const Signature& signature)
      : op_(op),
        in_(signature.inputs[0].shape),
        pixels_(op.area_pixels(in_)),
        groups_(in_.n * op.areas * op.heads),
        // Threads share the pixels, as in the layers around this one, at the cost of more packing.
        parts_(std::min(divide_up(signature.threads, in_.n * op.areas),
                        divide_up(pixels_, block_queries))),
        keys_(op.key_channels, pixels_),
        values_(pixels_, op.value_channels(in_)) {}

  std::string name() const override { return std::string(graph::Attention::name); }

  std::size_t scratch_floats() const override {
    return keys_.floats() + values_.floats() + block_queries * score_stride();
  }

  void run(const Launch& launch) const override {
    launch.pool.parallel_for(groups_ * parts_, [&](int task, int thread) {
      const int area = task / op_.heads / parts_;
      attend(launch, area * pixels_, task % op_.heads,
             part_of(pixels_, parts_, task / op_.heads % parts_), launch.scratch_of(thread));
    });
  }

 private:
  static constexpr int block_queries = 2 * simd::gemm_pixel_multiple;

  std::size_t score_stride() const { return round_up<std::size_t>(pixels_, cache_line_floats); }

  void attend(const Launch& launch, int first_pixel, int head, Range queries,
              float* scratch) const {
    const auto x = Block{first_pixel, head * (in_.c / op_.heads)}.of(launch.inputs[0]);
    const auto y = Block{first_pixel, head * op_.value_channels(in_)}.of(launch.output);
    float* const keys = scratch;
    float* const values = keys + keys_.floats();
    const simd::Pixels<float> scores{values + values_.floats(),
                                     static_cast<std::ptrdiff_t>(score_stride())};
    keys_.pack(x.data + op_.key_channels, x.stride, 1, keys);
    values_.pack(x.data + 2 * op_.key_channels, 1, x.stride, values);
    for (int query = queries.first; query < queries.end; query += block_queries) {
      const int count = std::min(block_queries, queries.end - query);
      keys_.multiply({x[query], x.stride}, count, keys, scores);
      simd::softmax(1 / op_.temperature(), scores, scores, {count, pixels_});
      values_.multiply(scores, count, values, {y[query], y.stride});
    }
  }

  graph::Attention op_;
  Shape in_;
  int pixels_;  ///< In one area.
  int groups_;
  int parts_;
  RightSide keys_;
  RightSide values_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const graph::Attention& op, const Signature& signature) {
  return std::make_unique<AttentionKernel>(op, signature);
}

}  // namespace gloam::backends::cpu
