#include "backends/cpu/backend.h"

#include <fmt/core.h>

#include "backends/cpu/constants.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/target.h"
#include "backends/reference/backend.h"

namespace gloam::backends::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(std::optional<Algorithm> forced) : forced_(forced) {}

  std::unique_ptr<Kernel> compile(const graph::Op& op, const Signature& signature) const override {
    return std::visit([&](const auto& typed) { return compile_typed(typed, signature); }, op);
  }

  std::string name() const override { return fmt::format("cpu ({})", simd::current_target().name); }

 private:
  /// The reference is for a new op, until it has a `make_kernel`.
  template <class SomeOp>
  std::unique_ptr<Kernel> compile_typed(const SomeOp& op, const Signature& signature) const {
    std::optional<int> weights;
    if constexpr (requires { SomeOp::weights; }) weights = SomeOp::weights;

    if constexpr (requires { make_kernel(op, signature, forced_); }) {
      return with_channels_last_constants(signature, weights, [&](const Signature& adapted) {
        return make_kernel(op, adapted, forced_);
      });
    } else if constexpr (requires { make_kernel(op, signature); }) {
      return with_channels_last_constants(
          signature, weights, [&](const Signature& adapted) { return make_kernel(op, adapted); });
    } else {
      return reference_->compile(op, signature);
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
