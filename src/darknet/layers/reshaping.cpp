// [upsample], [reorg] and [reorg3d].

#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Permute;
using graph::Value;

/// Reads the input as `source` and stacks each block of s×s pixels into channels, by row in the
/// block, then column, then channel. The result is read in the shape that the input would give.
Value space_to_depth(LayerBuilder& layer, const Shape& source, int s) {
  const Shape in = layer.shape(layer.input());
  if (in.h % s != 0 || in.w % s != 0) {
    throw SizeMismatch(
        locate(layer.section().where("stride"),
               fmt::format("stride={} does not divide the input of {}", s, to_string(in))));
  }
  const Shape out = layer.sample_shape(std::int64_t{in.c} * s * s, in.h / s, in.w / s);
  return layer.add(
      Permute{{in.n, source.c, source.h / s, s, source.w / s, s}, {0, 3, 5, 1, 2, 4}, out},
      {layer.input()});
}

/// The inverse: reads the input as `source`, and spreads its channels over blocks of s×s pixels.
Value depth_to_space(LayerBuilder& layer, const Shape& source, int s, const Shape& out) {
  return layer.add(
      Permute{{source.n, s, s, source.c / (s * s), source.h, source.w}, {0, 3, 4, 1, 5, 2}, out},
      {layer.input()});
}

/// The shape that has the input's values in s × s times as many pixels.
Shape spread_out(const LayerBuilder& layer, int s, std::int64_t channel_multiple) {
  const Shape in = layer.shape(layer.input());
  if (in.c % channel_multiple != 0) {
    layer.section().reject("stride",
                           "needs a multiple of {} input channels, but there are {}; change "
                           "stride, or the filters before this layer",
                           channel_multiple, in.c);
  }
  return layer.sample_shape(in.c / (s * s), std::int64_t{in.h} * s, std::int64_t{in.w} * s);
}

int block_size(LayerBuilder& layer) {
  const int stride = layer.section().integer("stride", 1, window_extent);
  layer.set_summary(fmt::format("/{}", stride));
  return stride;
}

}  // namespace

Value lower_upsample(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int stride = section.integer("stride", 2, {-window_extent.max, window_extent.max});
  if (stride == 0) section.reject("stride", "must not be 0");
  const float scale = section.number("scale", 1);
  layer.set_summary(fmt::format("x{}", stride));
  if (stride > 0) return layer.add(graph::Upsample{stride}, {layer.scaled(layer.input(), scale)});

  // A negative stride sums each block.
  const graph::WindowAxis block{.size = -stride, .stride = -stride};
  const Value means =
      layer.add(graph::Pool{graph::Pool::Kind::mean, {block, block}}, {layer.input()});
  return layer.scaled(means, scale * static_cast<float>(stride * stride));
}

Value lower_reorg(LayerBuilder& layer) {
  const Section& section = layer.section();
  const Shape in = layer.shape(layer.input());
  const int s = block_size(layer);
  const bool reverse = section.flag("reverse");

  if (const int extra = section.integer("extra", 0, not_negative); extra > 0) {
    const Value flat = layer.reshaped(layer.input(), layer.sample_shape(in.sample_size(), 1, 1));
    return layer.add(graph::Pad{layer.sample_shape(std::int64_t{in.sample_size()} + extra, 1, 1)},
                     {flat});
  }
  if (section.flag("flatten")) {
    if (s != 1) section.reject("flatten", "needs stride=1");
    const int plane = in.h * in.w;
    return layer.add(Permute{{in.n, reverse ? plane : in.c, reverse ? in.c : plane}, {0, 2, 1}, in},
                     {layer.input()});
  }

  const Shape spread = spread_out(layer, s, s * s);
  if (reverse) return depth_to_space(layer, in, s, spread);
  // YOLOv2's reorg takes its input's memory for that of a wider image with fewer channels. That
  // was a mistake, but the published weights were trained through it.
  return space_to_depth(layer, spread, s);
}

Value lower_reorg3d(LayerBuilder& layer) {
  const Shape in = layer.shape(layer.input());
  const int s = block_size(layer);
  if (!layer.section().flag("reverse")) return space_to_depth(layer, in, s);
  // AlexeyAB's fork reads the input in the shape of the output, so this does not undo the above.
  const Shape out = spread_out(layer, s, std::int64_t{s} * s * s * s);
  return depth_to_space(layer, out, s, out);
}

}  // namespace gloam::darknet
