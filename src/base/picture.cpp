#include "base/picture.h"

namespace gloam {

void write_picture(const Picture& picture, const View& input, int sample, ThreadPool& pool) {
  pool.parallel_for(input.shape.h, [&](int y, int) {
    // Copies, which the stores cannot alias.
    const Picture source = picture;
    const PictureTap row = source.rows[y];
    for (int x = 0; x < input.shape.w; ++x) {
      source.sample(row, source.columns[x], input.shape.c, input.pixel(sample, y, x));
    }
  });
}

}  // namespace gloam
