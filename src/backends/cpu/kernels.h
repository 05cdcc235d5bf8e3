#pragma once

#include <memory>

#include "backends/backend.h"

/// The cpu back end's kernels for everything but convolution. Each function returns null for a
/// signature that its kernel does not cover.
namespace gloam::backends::cpu {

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
