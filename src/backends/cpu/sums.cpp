// Kernels that sum over many pixels.

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/plain_kernel.h"
#include "backends/cpu/simd/sums.h"
#include "backends/cpu/slabs.h"

namespace gloam::backends::cpu {
namespace {

/// For a sum over whole images, as a bias or a gate has for its gradient.
std::unique_ptr<Kernel> sum_of_images(const Shape& in, const Shape& out) {
  const Slabs slabs(in, out.n, 1);
  return plain_kernel(
      graph::Sum::name, {.workspace = slabs.workspace_floats()}, [=](const Launch& launch) {
        slabs.add_up(launch, [&](const Block& block, int, simd::Pixels<float> totals) {
          simd::add_sums(block.of(launch.inputs[0]), block.extent, totals.data);
        });
        for_each_index(out, [&](int n, int c, int, int) {
          double total = 0;
          for (int channel = c; channel < in.c; channel += out.c) {
            total += slabs.sum(launch, n, 0, channel);
          }
          launch.output(n, c, 0, 0) = static_cast<float>(total);
        });
      });
}

/// For any axes, one element at a time.
void sum_row(const Launch& launch, int n, int y) {
  const ConstView& in = launch.inputs[0];
  const Shape& out = launch.output.shape;
  const Shape summed{in.shape.n / out.n, in.shape.c / out.c, in.shape.h / out.h,
                     in.shape.w / out.w};
  for_each_index({1, out.c, 1, out.w}, [&](int, int c, int, int x) {
    double total = 0;
    for_each_index(summed, [&](int dn, int dc, int dy, int dx) {
      total += in(n + dn, c + dc, y + dy, x + dx);
    });
    launch.output(n, c, y, x) = static_cast<float>(total);
  });
}

void take_moments(const Slabs& slabs, const Launch& launch) {
  constexpr int means = 0;
  constexpr int squares = 1;
  const ConstView& x = launch.inputs[0];
  const float* const pivot = x.data;
  slabs.add_up(launch, [&](const Block& block, int seen, simd::Pixels<float> totals) {
    simd::add_moments(block.of(x), pivot + block.channel, block.extent, seen, totals[means],
                      totals[squares]);
  });

  // The slabs' own means deviate too. In double, and from the pivot, plain sums are exact enough.
  const std::int64_t totals = std::int64_t{slabs.count()} * x.shape.c;
  constexpr int line = cache_line_floats;
  for_each_item(launch.pool, divide_up(x.shape.c, line), totals, [&](int item, int) {
    const int first = item * line;
    const int channels = std::min(line, x.shape.c - first);
    double sums[line] = {};
    double powers[line] = {};
    for (int slab = 0; slab < slabs.count(); ++slab) {
      const double weight = slabs.pixels_of(slab).count();
      const simd::Pixels<const float> own = slabs.totals_of(launch, slab);
      for (int i = 0; i < channels; ++i) {
        const double mean = own[means][first + i];
        sums[i] += weight * mean;
        powers[i] += own[squares][first + i] + weight * mean * mean;
      }
    }
    for (int i = 0; i < channels; ++i) {
      const double mean = sums[i] / x.shape.pixels();
      const double variance = std::max(powers[i] / x.shape.pixels() - mean * mean, 0.0);
      launch.output.data[first + i] = static_cast<float>(pivot[first + i] + mean);
      launch.output.data[x.shape.c + first + i] = static_cast<float>(variance);
    }
  });
}

void binarize_filter(const Launch& launch, int filter) {
  const ConstView& in = launch.inputs[0];
  const Shape one{1, in.shape.c, in.shape.h, in.shape.w};
  double total = 0;
  for_each_index(one, [&](int, int c, int y, int x) { total += std::abs(in(filter, c, y, x)); });
  const auto magnitude = static_cast<float>(total / one.sample_size());
  for_each_index(one, [&](int, int c, int y, int x) {
    launch.output(filter, c, y, x) = in(filter, c, y, x) > 0 ? magnitude : -magnitude;
  });
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const graph::Sum& op, const Signature& signature) {
  if (op.shape.h * op.shape.w == 1) return sum_of_images(signature.inputs[0].shape, op.shape);
  return row_kernel(graph::Sum::name, sum_row);
}

std::unique_ptr<Kernel> make_kernel(const graph::Moments&, const Signature& signature) {
  const Slabs slabs(signature.inputs[0].shape, 1, 2);
  return plain_kernel(graph::Moments::name, {.workspace = slabs.workspace_floats()},
                      [slabs](const Launch& launch) { take_moments(slabs, launch); });
}

std::unique_ptr<Kernel> make_kernel(const graph::Binarize&, const Signature&) {
  return plain_kernel(graph::Binarize::name, {}, [](const Launch& launch) {
    const Shape& shape = launch.output.shape;
    for_each_item(launch.pool, shape.n, shape.size(),
                  [&](int filter, int) { binarize_filter(launch, filter); });
  });
}

}  // namespace gloam::backends::cpu
