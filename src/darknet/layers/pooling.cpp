#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

using graph::Pool;
using graph::Value;

/// Output channel g is the maximum of the channels g, g + outputs, …. With a sample laid out as one
/// row, that is a pool whose taps are `outputs` planes apart.
Value max_over_channels(LayerBuilder& layer) {
  const Shape in = layer.shape(layer.input());
  const int outputs = layer.section().integer("out_channels", 1, positive);
  if (outputs > in.c) {
    layer.section().reject("out_channels", "exceeds the {} input channels; use that many or fewer",
                           in.c);
  }
  const int plane = in.h * in.w;
  const graph::WindowAxis across_planes{.size = divide_up(in.c, outputs),
                                        .dilation = outputs * plane,
                                        .pad_after = (round_up(in.c, outputs) - in.c) * plane};
  const Value row = layer.reshaped(layer.input(), layer.sample_shape(1, 1, in.sample_size()));
  return layer.reshaped(layer.add(Pool{Pool::Kind::max, {.x = across_planes}}, {row}),
                        layer.sample_shape(outputs, in.h, in.w));
}

graph::Window read_pool_window(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int stride = section.integer("stride", 1, window_extent);
  const int size = section.integer("size", stride, window_extent);
  // Unlike a convolution's, this padding is the total for an axis. The odd cell goes after.
  const int padding = section.integer("padding", size - 1, window_padding);
  const auto axis = [&](std::string_view stride_key) {
    return graph::WindowAxis{size, section.integer(stride_key, stride, window_extent), 1,
                             padding / 2, padding - padding / 2};
  };
  const graph::Window window{axis("stride_y"), axis("stride_x")};
  layer.set_summary(fmt::format("{0}x{0}/{1}", size, window.x.stride));
  return window;
}

}  // namespace

Value lower_maxpool(LayerBuilder& layer) {
  const Section& section = layer.section();
  if (section.flag("maxpool_zero_nonmax")) {
    section.reject("maxpool_zero_nonmax", "is not supported; remove it");
  }
  if (section.flag("maxpool_depth")) return max_over_channels(layer);

  const graph::Window strided = read_pool_window(layer);
  graph::Window window = strided;
  const bool blurs = section.flag("antialiasing");
  if (blurs) window.y.stride = window.x.stride = 1;
  const Value output = layer.add(Pool{Pool::Kind::max, window}, {layer.input()});
  return blurs ? antialias(layer, output, strided.y.stride, strided.x.stride) : output;
}

Value lower_local_avgpool(LayerBuilder& layer) {
  return layer.add(Pool{Pool::Kind::mean, read_pool_window(layer)}, {layer.input()});
}

Value lower_avgpool(LayerBuilder& layer) {
  const Shape in = layer.shape(layer.input());
  return layer.add(Pool{Pool::Kind::mean, {{.size = in.h}, {.size = in.w}}}, {layer.input()});
}

}  // namespace gloam::darknet
