#include "darknet/model.h"

namespace gloam::darknet {
namespace {

Model lower_model(Cfg cfg, Conventions conventions, Warnings& warnings) {
  conventions.batchnorm_lacks_shift = conventions.fork.is_explicitly(Dialect::pjreddie);
  Network network = lower(cfg, input_shape(cfg), conventions, warnings);
  return {std::move(cfg), std::move(conventions), std::move(network)};
}

/// The forks store different arrays for [batchnorm] and [rnn], so the file's size tells which
/// wrote it.
void fit_conventions(Model& model, const WeightsFile& weights) {
  Conventions conventions = model.conventions;
  for (const Dialect hidden : {Dialect::automatic, Dialect::pjreddie, Dialect::alexeyab}) {
    for (const bool lacks_shift : {false, true}) {
      if (lacks_shift && weights.revision() == 5) continue;
      conventions.rnn_hidden = hidden;
      conventions.batchnorm_lacks_shift = lacks_shift;
      Warnings repeated;
      Network network = lower(model.cfg, input_shape(model.cfg), conventions, repeated);
      if (!weights.fits(network)) continue;
      model.conventions = std::move(conventions);
      model.network = std::move(network);
      return;
    }
  }
}

}  // namespace

Network Model::network_for(const Shape& input, const Regime& regime) const {
  Warnings repeated;
  Network other = lower(cfg, input, conventions, repeated, regime);
  if (other.parameter_count != network.parameter_count) {
    fail_at(cfg.net.where(), "this network's weights fit only an input of {}, not {}",
            to_string(network.input_shape()), to_string(input));
  }
  return other;
}

Model load_structure(Cfg cfg, Dialect dialect, Warnings& warnings) {
  Conventions conventions{.fork = choose_dialect(dialect, cfg, std::nullopt)};
  return lower_model(std::move(cfg), std::move(conventions), warnings);
}

Model load_model(Cfg cfg, WeightsFile weights, Dialect dialect, Warnings& warnings) {
  Conventions conventions{
      .fork = choose_dialect(dialect, cfg, weights.revision()),
      .connected_is_transposed = weights.is_transposed(),
      .gate_order = weights.revision() == 5 ? Dialect::alexeyab : Dialect::pjreddie};
  Model model = lower_model(std::move(cfg), std::move(conventions), warnings);
  if (!weights.fits(model.network) && dialect == Dialect::automatic)
    fit_conventions(model, weights);
  model.parameters = weights.read(model.network, warnings);
  return model;
}

}  // namespace gloam::darknet
