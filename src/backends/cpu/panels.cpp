#include "backends/cpu/panels.h"

#include <algorithm>

#include "backends/cpu/simd/gemm.h"
#include "backends/cpu/simd/target.h"
#include "backends/cpu/work.h"

namespace gloam::backends::cpu {

std::vector<Panel> cut_into_panels(int filters, int lanes) {
  const int vectors = divide_up(filters, lanes);
  const int count = divide_up(vectors, simd::gemm_max_vectors(simd::current_target().registers));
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
  // In the order of the source, whose cache lines are then each fetched once.
  for_each_index({1, shape.c, shape.h, shape.w}, [&](int, int c, int y, int x) {
    const float* const from = &weights(panel.first_filter, c, y, x);
    float* const to = packed + std::ptrdiff_t{(y * shape.w + x) * shape.c + c} * panel.width;
    for (int f = 0; f < panel.filters; ++f) to[f] = from[f * weights.n_stride];
    std::fill(to + panel.filters, to + panel.width, 0.0F);
  });
}

}  // namespace gloam::backends::cpu
