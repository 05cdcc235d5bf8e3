#include "darknet/backbone.h"

#include <algorithm>
#include <ranges>

namespace gloam::darknet {

int layers_loaded(const Model& model, const WeightsFile& weights) {
  int loaded = static_cast<int>(model.network.layers.size());
  if (weights.fits(model.network)) return loaded;
  const Buffer fresh = parameters_to_train(model, 0);
  for (const ParameterArray& array : std::views::reverse(model.network.parameters)) {
    // A layer's last array decides: training may well leave the others as they start.
    if (array.layer == loaded) continue;
    const auto values_in = [&](const Buffer& values) {
      return values.span().subspan(array.offset, array.shape.size());
    };
    if (!std::ranges::equal(values_in(model.parameters), values_in(fresh))) break;
    loaded = array.layer;
  }
  return loaded;
}

void keep_first_layers(Model& model, int layers) {
  std::vector<ParameterArray>& arrays = model.network.parameters;
  std::erase_if(arrays, [&](const ParameterArray& array) { return array.layer >= layers; });
  if (arrays.empty()) {
    fail("the first {} layers of {} have no weights; keep more", layers,
         model.cfg.net.where().file);
  }
}

}  // namespace gloam::darknet
