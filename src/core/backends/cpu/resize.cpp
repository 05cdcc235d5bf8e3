#include "core/backends/cpu/resize.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/backends/cpu/simd/lines.h"
#include "core/backends/cpu/simd/products.h"
#include "core/backends/cpu/work.h"

namespace gloam::backends::cpu {
namespace {

/// What `SampledImage::sample` does for three channels, for a run of columns. It mixes a line of
/// the source across only once, however many rows then lie beside it.
class ColourSampler {
 public:
  static bool takes(const SampledImage& source, const SampleTap& column) {
    return !column.is_canvas && column.after + sizeof(std::int32_t) <= source.row_bytes;
  }

  ColourSampler(const SampledImage& source, std::span<const SampleTap> run)
      : values_(source.values), pixels_(source.pixels) {
    columns_.places = {source.red, source.green, source.blue};
    for (const SampleTap& column : run) {
      const int x = columns_.count++;
      columns_.before[x] = static_cast<std::int32_t>(column.before);
      columns_.after[x] = static_cast<std::int32_t>(column.after);
      columns_.weights[x] = column.weight;
    }
  }

  void write(const SampleTap& row, float* pixels) {
    if (offsets_[1 - top_] == row.before) top_ = 1 - top_;
    simd::mix_down(mixed(top_, row.before), mixed(1 - top_, row.after), row.weight, values_,
                   columns_.count, pixels);
  }

 private:
  const simd::MixedLine& mixed(int line, std::size_t offset) {
    if (std::exchange(offsets_[line], offset) != offset) {
      simd::mix_across(pixels_ + offset, columns_, lines_[line]);
    }
    return lines_[line];
  }

  simd::Columns columns_;
  std::array<simd::MixedLine, 2> lines_;
  std::array<std::size_t, 2> offsets_{SIZE_MAX, SIZE_MAX};  ///< Of those lines in the source.
  PixelValues values_;
  const std::uint8_t* pixels_;
  int top_ = 0;
};

/// Whether ColourSampler, which ignores alpha, is right for this run of a row.
bool is_opaque(const SampledImage& source, const SampleTap& row, std::span<const SampleTap> run) {
  if (!source.has_alpha) return true;
  const std::uint8_t* const top = source.pixels + row.before + 3;
  const std::uint8_t* const bottom = source.pixels + row.after + 3;
  return std::ranges::all_of(run, [&](const SampleTap& column) {
    return (top[column.before] & top[column.after] & bottom[column.before] &
            bottom[column.after]) == 255;
  });
}

void write_rows(const SampledImage& source, const View& input, int sample, int first_row,
                int end_row) {
  const bool has_packed_colours = input.shape.c == 3 && input.w_stride == 3;
  const auto is_quick = [&](const SampleTap& column) {
    return has_packed_colours && ColourSampler::takes(source, column);
  };
  for (int x = 0; x < input.shape.w;) {
    // The next run of columns that are alike in that.
    std::span run(source.columns + x, std::min<std::size_t>(input.shape.w - x, simd::line_columns));
    const bool is_quick_run = is_quick(run.front());
    run = {run.begin(), std::ranges::find(run, !is_quick_run, is_quick)};

    ColourSampler colours(source, run);
    for (int y = first_row; y < end_row; ++y) {
      const SampleTap& row = source.rows[y];
      if (is_quick_run && !row.is_canvas && is_opaque(source, row, run)) {
        colours.write(row, input.pixel(sample, y, x));
        continue;
      }
      for (int i = 0; i < std::ssize(run); ++i) {
        source.sample(row, run[i], input.shape.c, input.pixel(sample, y, x + i));
      }
    }
    x += static_cast<int>(run.size());
  }
}

}  // namespace

void write_planes(const ConstView& planes, const View& input, ThreadPool& pool) {
  const Shape& shape = input.shape;
  for_each_item(pool, shape.n * shape.h, shape.size(), [&](int row, int) {
    const int n = row / shape.h;
    const int y = row % shape.h;
    simd::transpose({planes.pixel(n, y, 0), planes.c_stride}, row_of(input, n, y),
                    {shape.c, shape.w});
  });
}

void write_image(const SampledImage& source, const View& input, int sample, ThreadPool& pool) {
  constexpr int task_rows = 16;
  pool.parallel_for(divide_up(input.shape.h, task_rows), [&](int task, int) {
    const int first = task * task_rows;
    write_rows(source, input, sample, first, std::min(first + task_rows, input.shape.h));
  });
}

}  // namespace gloam::backends::cpu
