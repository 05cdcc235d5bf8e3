// [dropout] and [crop]: the layers that draw random numbers in training.

#include "darknet/layers/layers.h"

namespace gloam::darknet {

using graph::Value;

Value lower_dropout(LayerBuilder& layer) {
  if (!layer.regime().is_training) return layer.input();
  const Section& section = layer.section();
  if (section.flag("dropblock")) {
    section.reject("dropblock", "is not supported in training; remove it to drop single values");
  }
  const bool is_pjreddie = layer.conventions().fork.dialect == Dialect::pjreddie;
  const float probability = section.number("probability", is_pjreddie ? 0.5F : 0.2F);
  if (probability < 0 || probability >= 1) {
    section.reject("probability", "must be at least 0 and below 1");
  }
  // Darknet drops in place, so a [route] to the layer before sees the dropped values too.
  return layer.overwrite_input(
      layer.add(graph::Dropout{probability, layer.index()}, {layer.input(), layer.random_seed()}));
}

Value lower_crop(LayerBuilder& layer) {
  const Section& section = layer.section();
  const Shape in = layer.shape(layer.input());
  const auto side = [&](std::string_view key, int whole) {
    const int part = section.integer(key, 1, positive);
    if (part > whole) {
      section.reject(key, "exceeds the input of {}; make the crop smaller, or the input larger",
                     to_string(in));
    }
    return part;
  };
  const Shape out{in.n, in.c, side("crop_height", in.h), side("crop_width", in.w)};
  for (const auto& [key, neutral] :
       {std::pair{"angle", 0.0F}, {"shift", 0.0F}, {"saturation", 1.0F}, {"exposure", 1.0F}}) {
    if (section.number(key, neutral) == neutral) continue;
    layer.warnings().add(section.where(key),
                         "{} in [crop] is ignored, as on Darknet's CPU; to vary the training "
                         "images, use the keys of [net]",
                         key);
  }

  const graph::Lattice centre{.first_row = (in.h - out.h) / 2, .first_column = (in.w - out.w) / 2};
  const Value cropped = layer.regime().is_training
                            ? layer.add(graph::RandomCrop{out, section.flag("flip"), layer.index()},
                                        {layer.input(), layer.random_seed()})
                            : layer.add(graph::Slice{out, centre}, {layer.input()});
  return section.flag("noadjust") ? cropped : layer.scaled(cropped, 2, -1);
}

}  // namespace gloam::darknet
