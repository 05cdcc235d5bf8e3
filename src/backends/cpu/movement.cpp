// Kernels that move values and compute nothing.

#include <algorithm>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/work.h"

namespace gloam::backends::cpu {
namespace {

/// Output pixel (y, x) is a copy of the lattice's pixel (y, x) / repeat.
class ResampleKernel final : public Kernel {
 public:
  ResampleKernel(const graph::Lattice& lattice, int repeat) : lattice_(lattice), repeat_(repeat) {}

  void run(const Launch& launch) const override {
    const View& out = launch.output;
    for_each_row(launch, [&](int n, int y) {
      const auto from = row_of(launch.inputs[0], lattice_.first_sample + n,
                               lattice_.first_row + y * lattice_.step / repeat_);
      for (int x = 0; x < out.shape.w; ++x) {
        std::copy_n(
            from[lattice_.first_column + x * lattice_.step / repeat_] + lattice_.first_channel,
            out.shape.c, out.pixel(n, y, x));
      }
    });
  }

  std::string name() const override { return repeat_ > 1 ? "upsample" : "copy"; }

 private:
  graph::Lattice lattice_;
  int repeat_;
};

class PadKernel final : public Kernel {
 public:
  explicit PadKernel(const graph::Pad& op) : op_(op) {}

  void run(const Launch& launch) const override {
    const ConstView& in = launch.inputs[0];
    const View& out = launch.output;
    const int step = op_.lattice.step;
    for_each_row(launch, [&](int n, int y) {
      const auto to = row_of(out, n, y);
      for (int x = 0; x < out.shape.w; ++x) std::fill_n(to[x], out.shape.c, op_.fill);
      const int inner_y = y - op_.lattice.first_row;
      const int inner_n = n - op_.lattice.first_sample;
      if (inner_n < 0 || inner_n >= in.shape.n) return;
      if (inner_y < 0 || inner_y % step != 0 || inner_y / step >= in.shape.h) return;
      for (int x = 0; x < in.shape.w; ++x) {
        std::copy_n(in.pixel(inner_n, inner_y / step, x), in.shape.c,
                    to[op_.lattice.first_column + x * step] + op_.lattice.first_channel);
      }
    });
  }

  std::string name() const override { return "pad"; }

 private:
  graph::Pad op_;
};

/// Looks up each element's source in a table, which spares a run all the divisions.
class PermuteKernel final : public Kernel {
 public:
  PermuteKernel(const graph::Permute& op, const Layout& in) : sources_(op.shape.size()) {
    const TensorView<std::ptrdiff_t> table{Layout::channels_last(op.shape, op.shape.c),
                                           sources_.data()};
    int position = 0;
    for_each_index(op.shape, [&](int n, int c, int y, int x) {
      table(n, c, y, x) = in.offset_of(op.source(position++));
    });
  }

  void run(const Launch& launch) const override {
    const View& out = launch.output;
    const TensorView<const std::ptrdiff_t> table{Layout::channels_last(out.shape, out.shape.c),
                                                 sources_.data()};
    for_each_row(launch, [&](int n, int y) {
      for (int x = 0; x < out.shape.w; ++x) {
        const std::ptrdiff_t* const sources = table.pixel(n, y, x);
        std::transform(sources, sources + out.shape.c, out.pixel(n, y, x),
                       [&](std::ptrdiff_t source) { return launch.inputs[0].data[source]; });
      }
    });
  }

  std::string name() const override { return "permute"; }

 private:
  std::vector<std::ptrdiff_t> sources_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const graph::Slice& op, const Signature&) {
  return std::make_unique<ResampleKernel>(op.lattice, 1);
}

std::unique_ptr<Kernel> make_kernel(const graph::Upsample& op, const Signature&) {
  return std::make_unique<ResampleKernel>(graph::Lattice{}, op.factor);
}

std::unique_ptr<Kernel> make_kernel(const graph::Pad& op, const Signature&) {
  return std::make_unique<PadKernel>(op);
}

std::unique_ptr<Kernel> make_kernel(const graph::Permute& op, const Signature& signature) {
  return std::make_unique<PermuteKernel>(op, signature.inputs[0]);
}

}  // namespace gloam::backends::cpu
