#include "core/backends/cpu/packing.h"

#include <algorithm>

#include "core/backends/cpu/simd/pixelwise.h"
#include "core/backends/cpu/simd/products.h"
#include "core/backends/cpu/simd/target.h"
#include "core/backends/cpu/work.h"

namespace gloam::backends::cpu {

void PackingKernel::pack_once(const Filters& filters) {
  packed_ = Buffer(packed_floats());
  Buffer scratch(scratch_floats());
  for (int piece = 0; piece < pieces(); ++piece) {
    pack(filters, piece, packed_.data(), scratch.data());
  }
}

void PackingKernel::run(const Launch& launch) const {
  if (is_packed()) return convolve(launch, packed_.span());

  const Filters filters{{layout_, launch.inputs[graph::Convolution::weights].data},
                        group_stride_,
                        launch.inputs[graph::Convolution::bias].data};
  const std::span packed(launch.workspace, packed_floats());
  for_each_item(launch.pool, pieces(), std::ssize(packed), [&](int piece, int thread) {
    pack(filters, piece, packed.data(), launch.scratch_of(thread));
  });
  convolve(launch, packed);
}

void copy_padded_row(const simd::Plane& image, int y, const graph::WindowAxis& axis, int windows,
                     int channels, float* to) {
  const std::ptrdiff_t width = covered(axis, windows);
  const std::ptrdiff_t left = std::max(axis.pad_before, 0);
  const int first = std::max(-axis.pad_before, 0);
  const std::ptrdiff_t inside = std::min<std::ptrdiff_t>(image.width - first, width - left);
  if (y < 0 || y >= image.height || inside <= 0) {
    std::fill_n(to, width * channels, 0.0F);
    return;
  }
  const simd::Pixels<float> row{to, channels};
  std::fill(row[0], row[left], 0.0F);
  if (image.pixel_stride == channels) {
    std::copy_n(image.at(y, first), inside * channels, row[left]);
  } else {
    simd::copy({image.at(y, first), image.pixel_stride}, {row[left], channels},
               {static_cast<int>(inside), channels});
  }
  std::fill(row[left + inside], row[width], 0.0F);
}

std::vector<Panel> cut_into_panels(int filters, int lanes) {
  const int vectors = divide_up(filters, lanes);
  const int registers = simd::current_target().registers;
  const int count = std::max(vectors / simd::gemm_usual_panel(registers),
                             divide_up(vectors, simd::gemm_widest_panel(registers)));
  std::vector<Panel> panels;
  for (int index = 0; index < count; ++index) {
    const Range mine = part_of(vectors, count, index);
    const int first = mine.first * lanes;
    const int width = mine.count() * lanes;
    panels.push_back({first, std::min(width, filters - first), width});
  }
  return panels;
}

void pack_panel(const ConstView& weights, const Panel& panel, float* packed) {
  const Shape& shape = weights.shape;
  const std::ptrdiff_t tap_floats = std::ptrdiff_t{shape.c} * panel.width;
  if (panel.filters < panel.width) std::fill_n(packed, shape.h * shape.w * tap_floats, 0.0F);
  const auto rows = [&](int y, int x) {
    return simd::Pixels<float>{packed + (y * shape.w + x) * tap_floats, panel.width};
  };

  if (weights.n_stride != 1 && weights.c_stride != 1) {
    // Planar. In the order of the source, whose cache lines are then each fetched once.
    for_each_index({1, shape.c, shape.h, shape.w}, [&](int, int c, int y, int x) {
      const float* const from = &weights(panel.first_filter, c, y, x);
      float* const to = rows(y, x)[c];
      for (int f = 0; f < panel.filters; ++f) to[f] = from[f * weights.n_stride];
    });
    return;
  }
  for_each_index({1, 1, shape.h, shape.w}, [&](int, int, int y, int x) {
    const float* const from = weights.pixel(panel.first_filter, y, x);
    if (weights.n_stride == 1) {
      simd::copy({from, weights.c_stride}, rows(y, x), {shape.c, panel.filters});
    } else {
      simd::transpose({from, weights.n_stride}, rows(y, x), {panel.filters, shape.c});
    }
  });
}

}  // namespace gloam::backends::cpu
