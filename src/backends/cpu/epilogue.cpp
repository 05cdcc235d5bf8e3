#include "backends/cpu/epilogue.h"

#include <optional>

namespace gloam::backends::cpu {
namespace {

using graph::Activation;

/// The s for which the activation is max(x, s · x), if there is one.
std::optional<float> leaky_slope(Activation activation) {
  switch (activation) {
    case Activation::linear: return 1.0F;
    case Activation::relu: return 0.0F;
    case Activation::leaky: return 0.1F;
    case Activation::relie: return 0.01F;
    default: return std::nullopt;
  }
}

template <class T>
simd::Pixels<T> from(const TensorView<T>& tensor, int pixel, int channel) {
  return {tensor.data + pixel * tensor.w_stride + channel, tensor.w_stride};
}

simd::Pixels<const float> residual_from(const Launch& launch, int pixel, int channel) {
  if (launch.inputs.size() <= graph::Convolution::residual) return {};
  return from(launch.inputs[graph::Convolution::residual], pixel, channel);
}

}  // namespace

Epilogue::Epilogue(const graph::Convolution& op)
    : activation_(op.activation), final_activation_(op.final_activation) {
  const std::optional<float> slope = leaky_slope(activation_);
  const std::optional<float> final_slope = leaky_slope(final_activation_);
  if (!slope || !final_slope) return;
  in_registers_ = true;
  slope_ = *slope;
  final_slope_ = *final_slope;
}

simd::Destination Epilogue::destination(const Launch& launch, int pixel, int channel) const {
  const simd::Pixels<float> output = from(launch.output, pixel, channel);
  if (!in_registers_) return {output};
  return {output, residual_from(launch, pixel, channel), slope_, final_slope_};
}

void Epilogue::finish(const Launch& launch, int pixel, int channel, simd::Extent extent) const {
  if (in_registers_) return;
  const simd::Pixels<float> output = from(launch.output, pixel, channel);
  const simd::Pixels<const float> stored{output.data, output.stride};
  if (activation_ != Activation::linear) simd::activate(activation_, stored, output, extent);
  if (const auto residual = residual_from(launch, pixel, channel); residual.data) {
    simd::combine(graph::Arithmetic::Kind::add, stored, residual, output, extent);
  }
  if (final_activation_ != Activation::linear) {
    simd::activate(final_activation_, stored, output, extent);
  }
}

}  // namespace gloam::backends::cpu
