// Convolution as a matrix product, patches times weights, without ever forming the patches.
//
// A task takes a strip of one sample's output pixels and some panels of one group's filters. If
// the window reaches past the image, the task first copies the input rows that it needs into its
// scratch, with the padding written out. Every patch then has the same shape, so that the inner
// loop needs one pointer for each pixel and no test of bounds.

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "backends/cpu/convolution.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/simd/gemm.h"
#include "backends/cpu/simd/target.h"
#include "backends/cpu/work.h"
#include "base/buffer.h"
#include "base/system.h"

namespace gloam::backends::cpu {
namespace {

using graph::Convolution;

/// The input cells that `count` consecutive windows cover.
std::ptrdiff_t covered(const graph::WindowAxis& axis, int count) {
  return std::ptrdiff_t{count - 1} * axis.stride + axis.reach();
}

bool reaches_outside(const graph::WindowAxis& axis, int windows, int input) {
  return axis.pad_before > 0 || covered(axis, windows) > input;
}

class DirectConvolution final : public Kernel {
 public:
  DirectConvolution(const Convolution& op, const Signature& signature)
      : window_(op.window),
        epilogue_(op),
        in_(signature.inputs[Convolution::x].shape),
        out_(signature.output.shape),
        groups_(op.groups),
        channels_(in_.c / groups_),
        filters_(out_.c / groups_),
        depth_(channels_ * window_.area()),
        lanes_(simd::current_target().lanes_for(filters_)),
        panels_(cut_into_panels(filters_, lanes_)),
        padded_(reaches_outside(window_.y, out_.h, in_.h) ||
                reaches_outside(window_.x, out_.w, in_.w)) {
    lay_out_patches(signature.inputs[Convolution::x]);
    pack(signature.inputs[Convolution::weights]);
    divide_work(signature.threads);
  }

  void run(const Launch& launch) const override {
    launch.pool.parallel_for(out_.n * strips_ * groups_ * panel_sets_, [&](int task, int thread) {
      const int strip = task % strips_;
      const int panel_set = task / strips_ % panel_sets_;
      const int group = task / (strips_ * panel_sets_) % groups_;
      const int n = task / (strips_ * panel_sets_ * groups_);
      run_task(launch, n, group, pixels_of(strip),
               part_of(static_cast<int>(panels_.size()), panel_sets_, panel_set),
               launch.scratch_of(thread));
    });
  }

  std::string name() const override {
    return fmt::format("direct {}x{}", window_.x.size, window_.y.size);
  }

  std::size_t scratch_floats() const override {
    std::ptrdiff_t rows = 0;
    for (int strip = 0; padded_ && strip < strips_; ++strip) {
      rows = std::max(rows, covered(window_.y, rows_of(pixels_of(strip)).count()));
    }
    return rows * row_stride_;
  }

  bool has_packed(int input) const override { return input == Convolution::weights; }

 private:
  void lay_out_patches(const Layout& input) {
    pixel_stride_ = padded_ ? channels_ : input.w_stride;
    row_stride_ = padded_ ? covered(window_.x, out_.w) * channels_ : input.h_stride;
    // Where the taps of a row are adjacent they make one run, which suits inputs of 3 channels.
    const int taps_per_run = window_.x.dilation * pixel_stride_ == channels_ ? window_.x.size : 1;
    run_length_ = taps_per_run * channels_;
    for (int y = 0; y < window_.y.size; ++y) {
      for (int x = 0; x < window_.x.size; x += taps_per_run) {
        run_offsets_.push_back(y * window_.y.dilation * row_stride_ +
                               x * window_.x.dilation * pixel_stride_);
      }
    }
  }

  std::ptrdiff_t weights_offset(int group, const Panel& panel) const {
    return (std::ptrdiff_t{group} * round_up(filters_, lanes_) + panel.first_filter) * depth_;
  }

  void pack(const ConstView& weights) {
    weights_ = Buffer(weights_offset(groups_, {}));
    for (int group = 0; group < groups_; ++group) {
      for (const Panel& panel : panels_) {
        pack_panel(weights, {group * filters_ + panel.first_filter, panel.filters, panel.width},
                   weights_.data() + weights_offset(group, panel));
      }
    }
  }

  /// A task reads its strip once for each panel, and a pass of a panel once for each few pixels,
  /// so both must stay in the cache, along with the next pass as it arrives.
  void divide_work(int threads) {
    const std::int64_t budget = l2_cache_bytes() / 4 / std::int64_t{sizeof(float)};
    const std::int64_t run_weights = std::int64_t{run_length_} * panels_.back().width;
    runs_per_pass_ = static_cast<int>(std::max<std::int64_t>(budget / run_weights, 1));

    const int panels = static_cast<int>(panels_.size());
    const std::int64_t input = in_.sample_size() / groups_;
    const std::int64_t weights = std::int64_t{depth_} * filters_;
    const int most_strips = divide_up(out_.h * out_.w, simd::gemm_pixel_multiple);
    const int wanted = divide_up(threads == 1 ? 1 : threads * tasks_per_thread, out_.n * groups_);
    strips_ = static_cast<int>(std::min<std::int64_t>(divide_up(input, budget), most_strips));
    // Whichever is smaller, the input or the weights, is the one that several threads read.
    if (weights > std::max(input, budget)) {
      panel_sets_ = std::min(divide_up(wanted, strips_), panels);
      strips_ = std::max(strips_, std::min(divide_up(threads, panel_sets_), most_strips));
    } else {
      strips_ = std::min(round_up(strips_, wanted), most_strips);
      panel_sets_ = std::min(divide_up(threads, strips_), panels);
    }
    prefetches_ = weights > budget;
  }

  Range pixels_of(int strip) const {
    constexpr int unit = simd::gemm_pixel_multiple;
    const int pixels = out_.h * out_.w;
    const Range units = part_of(divide_up(pixels, unit), strips_, strip);
    return {units.first * unit, std::min(units.end * unit, pixels)};
  }

  Range rows_of(Range pixels) const {
    return {pixels.first / out_.w, (pixels.end - 1) / out_.w + 1};
  }

  /// Copies the input that these output rows depend on, with its padding.
  void copy_padded(const simd::Plane& image, Range rows, float* to) const {
    const std::ptrdiff_t width = row_stride_ / channels_;
    const std::ptrdiff_t left = std::min<std::ptrdiff_t>(window_.x.pad_before, width);
    const std::ptrdiff_t inside = std::min<std::ptrdiff_t>(image.width, width - left);
    const int top = window_.y.source(rows.first);
    for (int y = top; y < top + covered(window_.y, rows.count()); ++y, to += row_stride_) {
      if (y < 0 || y >= image.height) {
        std::fill_n(to, row_stride_, 0.0F);
        continue;
      }
      float* next = std::fill_n(to, left * channels_, 0.0F);
      if (image.pixel_stride == channels_) {
        next = std::copy_n(image.at(y, 0), inside * channels_, next);
      } else {
        for (int x = 0; x < inside; ++x) next = std::copy_n(image.at(y, x), channels_, next);
      }
      std::fill(next, to + row_stride_, 0.0F);
    }
  }

  void run_task(const Launch& launch, int n, int group, Range pixels, Range panels,
                float* scratch) const {
    const Range rows = rows_of(pixels);
    simd::Plane image = plane_of(launch.inputs[Convolution::x], n);
    image.data += group * channels_;
    if (padded_) copy_padded(image, rows, scratch);

    simd::Gemm product{
        .pixels = pixels.count(),
        .patches = {.row_start = padded_ ? scratch : image.at(window_.y.source(rows.first), 0),
                    .first_column = pixels.first % out_.w,
                    .columns = out_.w,
                    .column_step = window_.x.stride * pixel_stride_,
                    .row_step = window_.y.stride * row_stride_,
                    .run_length = run_length_},
        .lanes = lanes_};
    for (int index = panels.first; index < panels.end; ++index) {
      multiply_panel(launch, product, n * out_.h * out_.w + pixels.first, group, panels_[index]);
    }
  }

  /// In several passes if the panel is too deep for the cache; the output holds the sums so far.
  void multiply_panel(const Launch& launch, simd::Gemm& product, int pixel, int group,
                      const Panel& panel) const {
    const int filter = group * filters_ + panel.first_filter;
    const simd::Destination to = epilogue_.destination(launch, pixel, filter);
    std::span<const float> weights = weights_.span().subspan(weights_offset(group, panel));
    product.channels = panel.filters;
    product.initial = {launch.inputs[Convolution::bias].data + filter, 0};

    for (std::span runs = run_offsets_; !runs.empty();) {
      const std::size_t count = std::min<std::size_t>(runs.size(), runs_per_pass_);
      const std::size_t floats = count * run_length_ * panel.width;
      product.patches.run_offsets = runs.first(count);
      product.weights = weights.data();
      runs = runs.subspan(count);
      weights = weights.subspan(floats);
      if (prefetches_) product.upcoming = weights.first(std::min(floats, weights.size()));
      product.to = runs.empty() ? to : simd::Destination{to.output};
      simd::gemm(product);
      product.initial = {to.output.data, to.output.stride};
    }
    epilogue_.finish(launch, pixel, filter, {product.pixels, panel.filters});
  }

  graph::Window window_;
  Epilogue epilogue_;
  Shape in_;
  Shape out_;
  int groups_;
  int channels_;  ///< In one group, as are the filters and the panels.
  int filters_;
  int depth_;
  int lanes_;
  std::vector<Panel> panels_;
  Buffer weights_;

  bool padded_;
  std::ptrdiff_t pixel_stride_ = 0;  ///< Of what the patches are read from: scratch or the input.
  std::ptrdiff_t row_stride_ = 0;
  std::vector<std::ptrdiff_t> run_offsets_;
  int run_length_ = 0;

  int strips_ = 1;
  int panel_sets_ = 1;
  int runs_per_pass_ = 1;
  bool prefetches_ = false;
};

}  // namespace

std::unique_ptr<Kernel> make_direct(const Convolution& op, const Signature& signature) {
  return std::make_unique<DirectConvolution>(op, signature);
}

}  // namespace gloam::backends::cpu
