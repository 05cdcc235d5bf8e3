#pragma once

#include <cstdint>

#include "core/backends/cpu/simd/pixels.h"
#include "core/graph/forward_ops.h"
#include "core/graph/noise.h"

namespace gloam::backends::cpu::simd {

/// Loops that treat each element on its own. An output may be the same memory as an input.

void copy(Pixels<const float> x, Pixels<float> y, Extent extent);

void activate(graph::Activation activation, Pixels<const float> x, Pixels<float> y, Extent extent);

/// y = activation(x) + residual. The arithmetic hides the wait for a residual that is far away.
void activate_and_add(graph::Activation activation, Pixels<const float> x,
                      Pixels<const float> residual, Pixels<float> y, Extent extent);

void combine(graph::Arithmetic::Kind kind, Pixels<const float> a, Pixels<const float> b,
             Pixels<float> y, Extent extent);

/// y = scale · x + offset
void affine(float scale, float offset, Pixels<const float> x, Pixels<float> y, Extent extent);

/// y = a_scale · a + b_scale · b
void blend(float a_scale, Pixels<const float> a, float b_scale, Pixels<const float> b,
           Pixels<float> y, Extent extent);

/// With vectors for the exponents 2, ±1 and ±½, and otherwise one element at a time.
void power(float exponent, Pixels<const float> x, Pixels<float> y, Extent extent);

/// y = exp(rate · (x − centre))
void exponential(float rate, float centre, Pixels<const float> x, Pixels<float> y, Extent extent);

/// Of rate · x, over the channels of each pixel.
void softmax(float rate, Pixels<const float> x, Pixels<float> y, Extent extent);

/// For at most `block_floats` elements, which take the draws from `first_draw` on.
void drop_out(float probability, graph::Noise noise, std::uint32_t first_draw,
              Pixels<const float> x, Pixels<float> y, Extent extent);

/// The gradients of the loops above. An output may be the same memory as an input.

/// dx = dy · activation′(x)
void activation_gradient(graph::Activation activation, Pixels<const float> dy,
                         Pixels<const float> x, Pixels<float> dx, Extent extent);

/// A batch norm and a leaky activation, in both directions. Each is one loop, so that its
/// arithmetic is done while it waits for memory. An output may be the same memory as an input.

/// y = max(u, slope · u), where u = gain · (x − centre) + shift with each channel's own
/// coefficients. Below, g is dy times the slope of that at u.
struct Norm {
  const float* gain;
  const float* centre;
  const float* shift;
  float slope = 1;
};

void normalize(const Norm& norm, Pixels<const float> x, Pixels<float> y, Extent extent);

/// products += Σ g · (x − centre), and sums += Σ g, in a fixed order.
void add_norm_sums(const Norm& norm, Pixels<const float> dy, Pixels<const float> x, Extent extent,
                   float* products, float* sums);

/// dx = gain · g + (x − centre) · tilt + offset
void norm_gradient(const Norm& norm, const float* tilt, const float* offset, Pixels<const float> dy,
                   Pixels<const float> x, Pixels<float> dx, Extent extent);

/// Loops that add a block of pixels to running totals, one for each channel, in a fixed order.

/// sums += Σ x
void add_sums(Pixels<const float> x, Extent extent, float* sums);

/// The mean of x − pivot and the sum of its squared deviations, over `seen` pixels so far. The
/// block's own are taken in two passes and merged (Chan, Golub and LeVeque, 1979). With a pivot
/// near the mean, that keeps every digit however small the deviation is beside it.
void add_moments(Pixels<const float> x, const float* pivot, Extent extent, int seen, float* means,
                 float* squares);

/// Row `y` of a pool's output.
void pool_row(const graph::Pool& pool, const Plane& input, int y, Pixels<float> output,
              Extent extent);

/// The same for a maximum whose windows overlap much. The scratch holds a row of the input.
void wide_max_row(const graph::Window& window, const Plane& input, int y, Pixels<float> output,
                  Extent extent, float* scratch);

/// Row `y` of an ArgMax. The scratch holds two rows of the input.
void arg_max_row(const graph::Window& window, const Plane& input, int y, Pixels<float> output,
                 Extent extent, float* scratch);

/// What one row of a pool's windows adds to one row of the gradient of its input.
struct PoolGradientRow {
  graph::WindowAxis axis;
  Pixels<const float> dy;
  Extent extent;
  /// For a maximum: the taps that were taken, and the first of those over this row of the input.
  Pixels<const float> arg_max;
  int first_tap = 0;
  /// For a mean: the rows of these windows that lie inside the input.
  int rows = 0;
  Pixels<float> dx;
  int width = 0;
};

void add_pool_gradient(const PoolGradientRow& row);

}  // namespace gloam::backends::cpu::simd
