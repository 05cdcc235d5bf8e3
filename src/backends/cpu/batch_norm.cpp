// Batch norm with its activation, in both directions. Each kernel reads its tensors from memory
// once: it takes a block at a time through several short loops, and the backward ones work out the
// activation's input again in place of keeping it.

#include <array>

#include "backends/cpu/kernels.h"
#include "backends/cpu/plain_kernel.h"
#include "backends/cpu/simd/gradients.h"
#include "backends/cpu/simd/pixelwise.h"
#include "backends/cpu/simd/sums.h"
#include "backends/cpu/slabs.h"

namespace gloam::backends::cpu {
namespace {

using graph::BatchNorm;

/// A batch norm's coefficients in one run, for an op whose first inputs are the norm's.
class Normalizer {
 public:
  static std::size_t floats_for(const Signature& signature) {
    return std::size_t{2} * signature.inputs[BatchNorm::x].shape.c;
  }

  Normalizer(const BatchNorm& norm, const Launch& launch, float* memory)
      : activation_(norm.activation),
        inputs_(launch.inputs),
        inverse_deviation_(memory),
        gain_(memory + inputs_[BatchNorm::x].shape.c) {
    const simd::Extent channels{1, inputs_[BatchNorm::x].shape.c};
    simd::affine(1, norm.epsilon, {inputs_[BatchNorm::variance].data}, {gain_}, channels);
    simd::power(-0.5F, {gain_}, {inverse_deviation_}, channels);
    simd::combine(graph::Arithmetic::Kind::multiply, {inputs_[BatchNorm::scale].data},
                  {inverse_deviation_}, {gain_}, channels);
  }

  const float* inverse_deviation() const { return inverse_deviation_; }
  const float* gain() const { return gain_; }
  const float* mean() const { return inputs_[BatchNorm::mean].data; }
  simd::Pixels<const float> x(const Block& block) const { return block.of(inputs_[BatchNorm::x]); }

  /// All but the activation.
  void normalize(const Block& block, simd::Pixels<float> to) const {
    const int c = block.channel;
    simd::normalize({gain_ + c, mean() + c, inputs_[BatchNorm::shift].data + c}, x(block), to,
                    block.extent);
  }

  /// Calls `use(g)` with the gradient before the activation.
  template <class Use>
  void with_gradient(const Block& block, const Use& use) const {
    const simd::Pixels<const float> dy = block.of(inputs_[graph::BatchNormSums::dy]);
    if (activation_ == graph::Activation::linear) return use(dy);
    alignas(64) std::array<float, simd::block_floats> values;
    const simd::Pixels<float> g{values.data(), block.extent.channels};
    normalize(block, g);
    simd::activation_gradient(activation_, dy, g, g, block.extent);
    use(g);
  }

 private:
  graph::Activation activation_;
  std::span<const ConstView> inputs_;
  float* inverse_deviation_;
  float* gain_;
};

void run_batch_norm(const BatchNorm& norm, const Launch& launch) {
  const Normalizer normalizer(norm, launch, launch.workspace);
  for_each_block(launch.pool, launch.output.shape, [&](const Block& block) {
    const simd::Pixels<float> y = block.of(launch.output);
    normalizer.normalize(block, y);
    if (norm.activation != graph::Activation::linear)
      simd::activate(norm.activation, y, y, block.extent);
  });
}

void run_norm_sums(const BatchNorm& norm, const Slabs& slabs, const Launch& launch) {
  const Normalizer normalizer(norm, launch, launch.workspace + slabs.workspace_floats());
  slabs.add_up(launch, [&](const Block& block, int, simd::Pixels<float> totals) {
    normalizer.with_gradient(block, [&](simd::Pixels<const float> g) {
      simd::add_norm_sums(g, normalizer.x(block), normalizer.mean() + block.channel, block.extent,
                          totals[0], totals[1]);
    });
  });
  const int channels = launch.inputs[BatchNorm::x].shape.c;
  for (int c = 0; c < channels; ++c) {
    launch.output.data[c] =
        static_cast<float>(slabs.sum(launch, 0, 0, c) * normalizer.inverse_deviation()[c]);
    launch.output.data[channels + c] = static_cast<float>(slabs.sum(launch, 0, 1, c));
  }
}

void run_norm_gradient(const BatchNorm& norm, const Launch& launch) {
  const Shape& shape = launch.output.shape;
  const simd::Pixels<float> memory{launch.workspace, shape.c};
  float* const tilt = memory[0];
  float* const offset = memory[1];
  const Normalizer normalizer(norm, launch, memory[2]);
  if (norm.uses_own_moments) {
    const float* const sums = launch.inputs[graph::BatchNormGradient::sums].data;
    for (int c = 0; c < shape.c; ++c) {
      const float share = -normalizer.gain()[c] / static_cast<float>(shape.pixels());
      tilt[c] = share * sums[c] * normalizer.inverse_deviation()[c];
      offset[c] = share * sums[shape.c + c];
    }
  } else {
    fill(memory, {2, shape.c}, 0);
  }

  for_each_block(launch.pool, shape, [&](const Block& block) {
    const int c = block.channel;
    normalizer.with_gradient(block, [&](simd::Pixels<const float> g) {
      simd::norm_gradient({normalizer.gain() + c, normalizer.mean() + c, tilt + c, offset + c}, g,
                          normalizer.x(block), block.of(launch.output), block.extent);
    });
  });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const BatchNorm& op, const Signature& signature) {
  return plain_kernel(BatchNorm::name, {.workspace = Normalizer::floats_for(signature)},
                      [op](const Launch& launch) { run_batch_norm(op, launch); });
}

std::unique_ptr<Kernel> make_kernel(const graph::BatchNormSums& op, const Signature& signature) {
  const Slabs slabs(signature.inputs[BatchNorm::x].shape, 1, 2);
  return plain_kernel(graph::BatchNormSums::name,
                      {.workspace = slabs.workspace_floats() + Normalizer::floats_for(signature)},
                      [op, slabs](const Launch& launch) { run_norm_sums(op.norm, slabs, launch); });
}

std::unique_ptr<Kernel> make_kernel(const graph::BatchNormGradient& op,
                                    const Signature& signature) {
  const std::size_t coefficients = std::size_t{2} * signature.output.shape.c;
  return plain_kernel(graph::BatchNormGradient::name,
                      {.workspace = coefficients + Normalizer::floats_for(signature)},
                      [op](const Launch& launch) { run_norm_gradient(op.norm, launch); });
}

}  // namespace gloam::backends::cpu
