#include <fmt/core.h>

#include <algorithm>

#include "backends/cpu/convolution.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/simd/depthwise.h"
#include "backends/cpu/simd/target.h"
#include "backends/cpu/work.h"
#include "base/buffer.h"

namespace gloam::backends::cpu {
namespace {

using graph::Convolution;

class DepthwiseConvolution final : public Kernel {
 public:
  DepthwiseConvolution(const Convolution& op, const Signature& signature)
      : window_(op.window),
        epilogue_(op),
        lanes_(simd::current_target().lanes_for(op.groups)),
        weights_(std::size_t{1} * round_up(op.groups, lanes_) * (window_.area() + 1)) {
    const ConstView& weights = signature.inputs[Convolution::weights];
    std::ranges::fill(weights_.span(), 0.0F);
    for (int c = 0; c < op.groups; ++c) {
      const std::ptrdiff_t lane = c % lanes_;
      float* const packed = weights_.data() + (c - lane) * (window_.area() + 1) + lane;
      packed[0] = signature.inputs[Convolution::bias](0, c, 0, 0);
      for_each_index({1, 1, window_.y.size, window_.x.size}, [&](int, int, int y, int x) {
        packed[(1 + y * window_.x.size + x) * lanes_] = weights(c, 0, y, x);
      });
    }
  }

  void run(const Launch& launch) const override {
    const Shape& out = launch.output.shape;
    for_each_row(launch, [&](int n, int y) {
      const int pixel = (n * out.h + y) * out.w;
      simd::depthwise_row({.input = plane_of(launch.inputs[Convolution::x], n),
                           .window = window_,
                           .y = y,
                           .width = out.w,
                           .channels = out.c,
                           .lanes = lanes_,
                           .weights = weights_.data(),
                           .to = epilogue_.destination(launch, pixel, 0)});
      epilogue_.finish(launch, pixel, 0, {out.w, out.c});
    });
  }

  std::string name() const override {
    return fmt::format("depthwise {}x{}", window_.x.size, window_.y.size);
  }

  bool has_packed(int input) const override {
    return input == Convolution::weights || input == Convolution::bias;
  }

 private:
  graph::Window window_;
  Epilogue epilogue_;
  int lanes_;
  Buffer weights_;
};

}  // namespace

std::unique_ptr<Kernel> make_depthwise(const Convolution& op, const Signature& signature) {
  return std::make_unique<DepthwiseConvolution>(op, signature);
}

}  // namespace gloam::backends::cpu
