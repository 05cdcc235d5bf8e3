#include <fmt/core.h>

#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/pixelwise.h"
#include "backends/cpu/work.h"

namespace gloam::backends::cpu {
namespace {

class PoolKernel final : public Kernel {
 public:
  explicit PoolKernel(const graph::Pool& op) : op_(op) {}

  void run(const Launch& launch) const override {
    const View& out = launch.output;
    for_each_row(launch, [&](int n, int y) {
      simd::pool_row(op_, plane_of(launch.inputs[0], n), y, row_of(out, n, y),
                     {out.shape.w, out.shape.c});
    });
  }

  std::string name() const override {
    return fmt::format("{} pool {}x{}", op_.kind == graph::Pool::Kind::max ? "max" : "mean",
                       op_.window.x.size, op_.window.y.size);
  }

 private:
  graph::Pool op_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const graph::Pool& op, const Signature&) {
  return std::make_unique<PoolKernel>(op);
}

}  // namespace gloam::backends::cpu
