#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/backend.h"
#include "backends/cpu/simd/pixels.h"

/// Helpers with which kernels cut tensors into work for threads and for the inner loops.
namespace gloam::backends::cpu {

/// More than one, so that a thread that is held up can be relieved by the others.
constexpr int tasks_per_thread = 4;

struct Range {
  int first;
  int end;

  int count() const { return end - first; }
};

/// Part `index` of `count` items that are cut into `parts` of nearly equal size.
inline Range part_of(int count, int parts, int index) {
  const auto boundary = [&](std::int64_t part) { return static_cast<int>(part * count / parts); };
  return {boundary(index), boundary(index + 1)};
}

/// Calls `body(n, y)` for each row of the output, on all threads.
template <class Body>
void for_each_row(const Launch& launch, const Body& body) {
  constexpr std::int64_t elements_worth_a_task = 2048;
  const Shape& shape = launch.output.shape;
  const int rows = shape.n * shape.h;
  const auto worthwhile = static_cast<int>(divide_up(shape.size(), elements_worth_a_task));
  const int tasks = std::min({rows, worthwhile, launch.pool.threads() * tasks_per_thread});
  launch.pool.parallel_for(tasks, [&](int task, int) {
    const Range mine = part_of(rows, tasks, task);
    for (int row = mine.first; row < mine.end; ++row) body(row / shape.h, row % shape.h);
  });
}

template <class T>
simd::Pixels<T> row_of(const TensorView<T>& tensor, int n, int y) {
  return {tensor.pixel(n, y, 0), tensor.w_stride};
}

inline simd::Plane plane_of(const ConstView& tensor, int n) {
  return {tensor.pixel(n, 0, 0), tensor.shape.h, tensor.shape.w, tensor.w_stride};
}

}  // namespace gloam::backends::cpu
