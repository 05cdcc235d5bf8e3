#pragma once

#include <memory>
#include <optional>

#include "backends/backend.h"
#include "backends/cpu/backend.h"

/// The cpu back end's kernels. They take every input channels last, constant or not, except that a
/// convolution's weights may have any layout.
namespace gloam::backends::cpu {

// convolution.cpp, transposed_convolution.cpp and filter_gradient.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Convolution& op, const Signature& signature,
                                    std::optional<Algorithm> forced);
std::unique_ptr<Kernel> make_kernel(const graph::TransposedConvolution& op,
                                    const Signature& signature, std::optional<Algorithm> forced);
std::unique_ptr<Kernel> make_kernel(const graph::FilterGradient& op, const Signature& signature,
                                    std::optional<Algorithm> forced);

// elementwise.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Activate& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Arithmetic& op, const Signature& signature);

// pooling.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Pool& op, const Signature& signature);

// movement.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Slice& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Pad& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Upsample& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Permute& op, const Signature& signature);

}  // namespace gloam::backends::cpu
