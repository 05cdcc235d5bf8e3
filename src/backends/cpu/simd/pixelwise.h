#pragma once

#include "backends/cpu/simd/pixels.h"
#include "graph/ops.h"

/// Loops that treat every channel alike. An output may be the same memory as an input.
namespace gloam::backends::cpu::simd {

void copy(Pixels<const float> x, Pixels<float> y, Extent extent);

void activate(graph::Activation activation, Pixels<const float> x, Pixels<float> y, Extent extent);

void combine(graph::Arithmetic::Kind kind, Pixels<const float> a, Pixels<const float> b,
             Pixels<float> y, Extent extent);

/// Row `y` of a pool's output.
void pool_row(const graph::Pool& pool, const Plane& input, int y, Pixels<float> output,
              Extent extent);

}  // namespace gloam::backends::cpu::simd
