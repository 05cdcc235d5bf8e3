#include "base/picture.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

namespace gloam {
namespace {

/// What `Picture::sample` does for three channels, with the same rounding, for a run of columns.
/// It mixes a line of the source across only once, however many rows then lie beside it.
class ColourSampler {
 public:
  static constexpr std::size_t most_columns = 512;

  /// It reads four bytes of each pixel.
  static bool takes(const Picture& picture, const PictureTap& column) {
    return !column.is_canvas && column.after + sizeof(std::int32_t) <= picture.row_bytes;
  }

  ColourSampler(const Picture& picture, std::span<const PictureTap> columns)
      : pixels_(picture.pixels), columns_(columns) {
    static_assert(std::endian::native == std::endian::little);
    const Integers places = 1 << (8 * Integers{picture.red, picture.green, picture.blue, 0});
    masks_ = 255 * places;
    scales_ = 1 / __builtin_convertvector(places, Floats);
  }

  void write(const PictureTap& row, float* __restrict pixels) {
    if (lines_[1 - top_].offset == row.before) top_ = 1 - top_;
    const float* const top = mixed(lines_[top_], row.before);
    const float* const bottom = mixed(lines_[1 - top_], row.after);
    const float down = row.weight;
    for (std::size_t i = 0; i < 3 * columns_.size(); ++i) {
      pixels[i] = (top[i] + down * (bottom[i] - top[i])) * (1.0F / 255);
    }
  }

 private:
  using Integers = std::int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));

  struct Line {
    std::size_t offset = SIZE_MAX;
    std::array<float, 3 * most_columns + 1> colours;
  };

  /// A colour keeps its place among a pixel's bytes until the last product: that scales it by a
  /// power of two, which changes no rounding.
  const float* mixed(Line& line, std::size_t offset) const {
    if (std::exchange(line.offset, offset) == offset) return line.colours.data();
    // Copies, which the stores cannot alias.
    const Floats scales = scales_;
    const auto colours_at = [source = pixels_ + offset, masks = masks_](std::size_t byte) {
      std::int32_t word = 0;
      std::memcpy(&word, source + byte, sizeof(word));
      return __builtin_convertvector(word & masks, Floats);
    };
    float* to = line.colours.data();
    for (const PictureTap& column : columns_) {
      const Floats left = colours_at(column.before);
      const Floats colours = (left + column.weight * (colours_at(column.after) - left)) * scales;
      std::memcpy(to, &colours, sizeof(colours));
      to += 3;
    }
    return line.colours.data();
  }

  const std::uint8_t* pixels_;
  std::span<const PictureTap> columns_;
  Integers masks_{};
  Floats scales_{};
  std::array<Line, 2> lines_;
  int top_ = 0;
};

void write_rows(const Picture& picture, const View& input, int sample, int first_row, int end_row) {
  const bool has_packed_colours = input.shape.c == 3 && input.w_stride == 3;
  const auto is_quick = [&](const PictureTap& column) {
    return has_packed_colours && ColourSampler::takes(picture, column);
  };
  for (int x = 0; x < input.shape.w;) {
    // The next run of columns that are alike in that.
    std::span run(picture.columns + x,
                  std::min<std::size_t>(input.shape.w - x, ColourSampler::most_columns));
    const bool is_quick_run = is_quick(run.front());
    run = {run.begin(), std::ranges::find(run, !is_quick_run, is_quick)};

    ColourSampler colours(picture, run);
    for (int y = first_row; y < end_row; ++y) {
      const PictureTap& row = picture.rows[y];
      if (is_quick_run && !row.is_canvas) {
        colours.write(row, input.pixel(sample, y, x));
        continue;
      }
      for (int i = 0; i < std::ssize(run); ++i) {
        picture.sample(row, run[i], input.shape.c, input.pixel(sample, y, x + i));
      }
    }
    x += static_cast<int>(run.size());
  }
}

}  // namespace

void write_picture(const Picture& picture, const View& input, int sample, ThreadPool& pool) {
  constexpr int task_rows = 16;
  pool.parallel_for(divide_up(input.shape.h, task_rows), [&](int task, int) {
    const int first = task * task_rows;
    write_rows(picture, input, sample, first, std::min(first + task_rows, input.shape.h));
  });
}

}  // namespace gloam
