#include "backends/cpu/backend.h"

#include <fmt/core.h>

#include "backends/cpu/convolution.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/target.h"
#include "backends/reference/backend.h"

namespace gloam::backends::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(std::optional<Algorithm> forced) : forced_(forced) {}

  /// Ops that take no measurable time in real networks, such as a softmax, use the reference.
  std::unique_ptr<Kernel> compile(const graph::Op& op, const Signature& signature) const override {
    std::unique_ptr<Kernel> kernel;
    if (const bool first_is_computed = !signature.inputs[0].data; first_is_computed) {
      kernel = std::visit([&](const auto& typed) { return own_kernel(typed, signature); }, op);
    }
    return kernel ? std::move(kernel) : reference_->compile(op, signature);
  }

  std::string name() const override { return fmt::format("cpu ({})", simd::current_target().name); }

 private:
  template <class SomeOp>
  std::unique_ptr<Kernel> own_kernel(const SomeOp& op, const Signature& signature) const {
    if constexpr (std::is_same_v<SomeOp, graph::Convolution>) {
      return make_convolution(op, signature, forced_);
    } else if constexpr (requires { make_kernel(op, signature); }) {
      return make_kernel(op, signature);
    } else {
      return nullptr;
    }
  }

  std::optional<Algorithm> forced_;
  std::unique_ptr<Backend> reference_ = reference::make_backend();
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::optional<Algorithm> forced) {
  return std::make_unique<CpuBackend>(forced);
}

}  // namespace gloam::backends::cpu
