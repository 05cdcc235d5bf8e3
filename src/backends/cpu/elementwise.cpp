#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/pixelwise.h"
#include "backends/cpu/work.h"

namespace gloam::backends::cpu {
namespace {

class ActivateKernel final : public Kernel {
 public:
  explicit ActivateKernel(graph::Activation activation) : activation_(activation) {}

  void run(const Launch& launch) const override {
    const View& out = launch.output;
    for_each_row(launch, [&](int n, int y) {
      simd::activate(activation_, row_of(launch.inputs[0], n, y), row_of(out, n, y),
                     {out.shape.w, out.shape.c});
    });
  }

  std::string name() const override { return "activate"; }

 private:
  graph::Activation activation_;
};

class ArithmeticKernel final : public Kernel {
 public:
  explicit ArithmeticKernel(graph::Arithmetic::Kind kind) : kind_(kind) {}

  void run(const Launch& launch) const override {
    const View& out = launch.output;
    ConstView repeated = launch.inputs[1];
    if (repeated.shape.n == 1) repeated.n_stride = 0;
    if (repeated.shape.h == 1) repeated.h_stride = 0;
    if (repeated.shape.w == 1) repeated.w_stride = 0;
    for_each_row(launch, [&](int n, int y) {
      simd::combine(kind_, row_of(launch.inputs[0], n, y), row_of(repeated, n, y),
                    row_of(out, n, y), {out.shape.w, out.shape.c});
    });
  }

  std::string name() const override {
    return kind_ == graph::Arithmetic::Kind::add ? "add" : "multiply";
  }

 private:
  graph::Arithmetic::Kind kind_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const graph::Activate& op, const Signature&) {
  return std::make_unique<ActivateKernel>(op.activation);
}

std::unique_ptr<Kernel> make_kernel(const graph::Arithmetic& op, const Signature& signature) {
  const ConstView& second = signature.inputs[1];
  if (second.shape.c != signature.output.shape.c || second.c_stride != 1) return nullptr;
  return std::make_unique<ArithmeticKernel>(op.kind);
}

}  // namespace gloam::backends::cpu
