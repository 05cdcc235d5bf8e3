#include "darknet/model.h"

#include <algorithm>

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
  const auto changed = std::ranges::mismatch(network.parameters, other.parameters, {},
                                             &ParameterArray::shape, &ParameterArray::shape);
  if (changed.in1 != network.parameters.end()) {
    const int index = changed.in1->layer;
    fail_at(network.layers[index].where,
            "the weights of layer {} [{}] fit only a network input of {}, not {}", index,
            network.layers[index].type, to_string(network.input_shape()), to_string(input));
  }
  return other;
}

Shape Model::input_of_size(int width, int height) const {
  if (!cfg.net.flag("width")) {
    cfg.net.reject("inputs", "makes the input a vector, which has no width and height to change");
  }
  if (std::min(width, height) < 1 || std::max(width, height) > limits::cfg_integer) {
    fail("the input size is {}x{}, but each side must be from 1 to {}", width, height,
         limits::cfg_integer);
  }
  return Shape::checked(1, network.input_shape().c, height, width);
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
  model.seen = weights.seen(model.network);
  return model;
}

}  // namespace gloam::darknet
