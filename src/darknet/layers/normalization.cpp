// [batchnorm], [normalization] and [l2norm].

#include "darknet/layers/filters.h"
#include "darknet/layers/layers.h"
#include "darknet/option_ranges.h"

namespace gloam::darknet {

using graph::Value;

Value lower_batchnorm(LayerBuilder& layer) {
  const int channels = layer.shape(layer.input()).c;
  const Value shift = layer.conventions().batchnorm_lacks_shift
                          ? no_bias(layer, channels)
                          : layer.parameter(ParameterArray::Role::bias, {.c = channels});
  return batch_normalize(layer, layer.input(), read_norm(layer, channels), shift);
}

/// x · (kappa + alpha · the sum of x² over a window of channels) to the power of −beta. With the
/// channels laid out as rows, the bracket is a convolution. Darknet's running sum also subtracts
/// the square of channel size / 2 from every window, by mistake.
Value lower_normalization(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int size = section.integer("size", 5, window_extent);
  const Value x = layer.input();
  const Shape in = layer.shape(x);
  const Value squares = layer.reshaped(layer.product(x, x), {in.n, 1, in.c, in.h * in.w});
  const Value alpha = layer.add(graph::Constant{{.h = size}, {amount(section, "alpha", 1e-4F)}});
  const Value kappa = layer.add(graph::Constant{{}, {amount(section, "kappa", 1)}});
  const graph::Window window{{.size = size, .pad_before = (size - 1) / 2, .pad_after = size / 2}};
  const Value sums = layer.add(graph::Convolution{window}, {squares, alpha, kappa});
  const graph::Power power{-section.number("beta", 0.75F)};
  return layer.product(x, layer.add(power, {layer.reshaped(sums, in)}));
}

Value lower_l2norm(LayerBuilder& layer) {
  const Value x = layer.input();
  const Shape in = layer.shape(x);
  const Value sums = layer.add(graph::Sum{{in.n, 1, in.h, in.w}}, {layer.product(x, x)});
  return layer.product(x, layer.add(graph::Power{-0.5F}, {sums}));
}

}  // namespace gloam::darknet
