#include "base/picture.h"

#include <bit>
#include <cstring>

namespace gloam {
namespace {

/// What `Picture::sample` does for three channels, with a colour in each lane. It reads four bytes
/// of each pixel. A colour keeps its place among them until the last product: that scales it by a
/// power of two, which changes no rounding.
class ColourSampler {
 public:
  static constexpr std::size_t bytes_read = 4;

  ColourSampler(const Picture& picture, const PictureTap& row)
      : top_(picture.pixels + row.before), bottom_(picture.pixels + row.after), down_(row.weight) {
    static_assert(std::endian::native == std::endian::little);
    const Integers places = 1 << (8 * Integers{picture.red, picture.green, picture.blue, 0});
    masks_ = 255 * places;
    scales_ = (1.0F / 255) / __builtin_convertvector(places, Floats);
  }

  void sample(const PictureTap& column, float* pixel) const {
    const Floats top = across(top_, column);
    const Floats colours = (top + down_ * (across(bottom_, column) - top)) * scales_;
    std::memcpy(pixel, &colours, 3 * sizeof(float));
  }

 private:
  using Integers = std::int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));

  Floats colours_at(const std::uint8_t* pixel) const {
    std::int32_t word = 0;
    std::memcpy(&word, pixel, bytes_read);
    return __builtin_convertvector(word & masks_, Floats);
  }

  Floats across(const std::uint8_t* line, const PictureTap& column) const {
    const Floats left = colours_at(line + column.before);
    return left + column.weight * (colours_at(line + column.after) - left);
  }

  const std::uint8_t* top_;
  const std::uint8_t* bottom_;
  float down_;
  Integers masks_{};
  Floats scales_{};
};

}  // namespace

void write_picture(const Picture& picture, const View& input, int sample, ThreadPool& pool) {
  pool.parallel_for(input.shape.h, [&](int y, int) {
    // Copies, which the stores cannot alias.
    const Picture source = picture;
    const View target = input;
    const PictureTap row = source.rows[y];
    const ColourSampler colours(source, row);
    const bool has_colours = target.shape.c == 3 && !row.is_canvas;
    for (int x = 0; x < target.shape.w; ++x) {
      const PictureTap& column = source.columns[x];
      float* pixel = target.pixel(sample, y, x);
      if (has_colours && !column.is_canvas &&
          column.after + ColourSampler::bytes_read <= source.row_bytes) {
        colours.sample(column, pixel);
      } else {
        source.sample(row, column, target.shape.c, pixel);
      }
    }
  });
}

}  // namespace gloam
