#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/backends/backend.h"
#include "core/backends/cpu/backend.h"
#include "core/backends/cpu/work.h"

namespace gloam::backends::cpu {

/// The memory that a kernel needs beside its tensors, in floats.
struct Needs {
  std::size_t scratch = 0;
  std::size_t workspace = 0;
};

/// A kernel that is just the function `run(launch)`.
template <class Run>
std::unique_ptr<Kernel> plain_kernel(std::string_view name, Needs needs, Run run) {
  class PlainKernel final : public Kernel {
   public:
    PlainKernel(std::string_view label, Needs floats, Run function)
        : name_(label), needs_(floats), run_(std::move(function)) {}

    void run(const Launch& launch) const override { run_(launch); }
    std::string name() const override { return name_; }
    std::size_t scratch_floats() const override { return needs_.scratch; }
    std::size_t workspace_floats() const override { return needs_.workspace; }

   private:
    std::string name_;
    Needs needs_;
    Run run_;
  };
  return std::make_unique<PlainKernel>(name, needs, std::move(run));
}

/// A kernel that calls `body(launch, block)` for each block of its output.
template <class Body>
std::unique_ptr<Kernel> block_kernel(std::string_view name, Body body) {
  return plain_kernel(name, {}, [body](const Launch& launch) {
    for_each_block(launch.pool, launch.output.shape,
                   [&](const Block& block) { body(launch, block); });
  });
}

/// A kernel that calls `body(launch, n, y)` for each row of its output.
template <class Body>
std::unique_ptr<Kernel> row_kernel(std::string_view name, Body body) {
  return plain_kernel(name, {}, [body](const Launch& launch) {
    for_each_row(launch, [&](int n, int y) { body(launch, n, y); });
  });
}

/// The cpu back end's kernels. They take every input channels last, constant or not, except that a
/// convolution's weights may have any layout.

// convolution.cpp, transposed_convolution.cpp and filter_gradient.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Convolution& op, const Signature& signature,
                                    std::optional<Algorithm> forced);
std::unique_ptr<Kernel> make_kernel(const graph::TransposedConvolution& op,
                                    const Signature& signature, std::optional<Algorithm> forced);
std::unique_ptr<Kernel> make_kernel(const graph::FilterGradient& op, const Signature& signature,
                                    std::optional<Algorithm> forced);

// elementwise.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Activate& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::ActivateGradient& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Arithmetic& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Affine& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Power& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Accumulate& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Dropout& op, const Signature& signature);

// batch_norm.cpp
std::unique_ptr<Kernel> make_kernel(const graph::BatchNorm& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::BatchNormSums& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::BatchNormGradient& op, const Signature& signature);

// sums.cpp
/// For an output of one pixel: of each sample or of all, of each channel or of all.
std::unique_ptr<Kernel> sum_of_images(std::string_view name, const Shape& in, const Shape& out,
                                      double scale);
std::unique_ptr<Kernel> make_kernel(const graph::Sum& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Moments& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Binarize& op, const Signature& signature);

// softmax.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Softmax& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::SoftmaxGradient& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::NormalizeChannels& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::NormalizeChannelsGradient& op,
                                    const Signature& signature);

// attention.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Attention& op, const Signature& signature);

// pooling.cpp
std::unique_ptr<Kernel> make_kernel(const graph::Pool& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::ArgMax& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::PoolGradient& op, const Signature& signature);

// movement.cpp
std::unique_ptr<Kernel> make_kernel(const graph::RandomCrop& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Slice& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Pad& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Upsample& op, const Signature& signature);
std::unique_ptr<Kernel> make_kernel(const graph::Permute& op, const Signature& signature);

}  // namespace gloam::backends::cpu
