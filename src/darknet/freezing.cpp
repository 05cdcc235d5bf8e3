#include "darknet/freezing.h"

namespace gloam::darknet {

std::vector<Freezing> freezing_at(const Cfg& cfg, Dialect fork, std::int64_t iteration) {
  const bool alexeyab = fork == Dialect::alexeyab;
  const std::int64_t burn_in = cfg.net.integer("burn_in", 0, not_negative);
  std::vector<Freezing> layers(cfg.layers.size());
  Freezing of_all_before;
  for (auto index = std::ssize(layers) - 1; index >= 0; --index) {
    const Section& section = cfg.layers[index];
    const int stop = section.integer("stopbackward", 0, not_negative);
    // In AlexeyAB's fork a value above 1 is the iteration at which the layers thaw.
    if (alexeyab && stop > 1 ? iteration < stop : stop > 0) of_all_before.is_detached = true;
    if (section.flag("train_only_bn")) {
      of_all_before.is_detached = of_all_before.keeps_weights = true;
    }

    Freezing& own = layers[index] = of_all_before;
    if (section.flag("onlyforward")) own.is_detached = true;
    const int first_update = section.integer("dont_update", 0, not_negative);
    if ((first_update > 0 && iteration <= first_update) ||
        iteration < burn_in * section.integer("burnin_update", 0, not_negative)) {
      own.keeps_weights = true;
    }
    if (alexeyab && stop == 1) of_all_before = {true, true, true};
  }
  return layers;
}

}  // namespace gloam::darknet
