#include "darknet/lower.h"

#include "darknet/layer_builder.h"
#include "graph/noise.h"

namespace gloam::darknet {
namespace {

/// Returns the errors that did not stop it.
std::string build(const Cfg& cfg, const Shape& input, const Conventions& conventions,
                  const Regime& regime, Warnings& warnings, Network& network) {
  network.graph.add(graph::Input{input});
  if (regime.is_training) network.graph.add(graph::Input{graph::seed_shape});
  LayerBuilder builder(cfg, conventions, regime, network, warnings);
  while (network.layers.size() < cfg.layers.size()) builder.add_layer();

  std::vector<graph::Value> outputs;
  outputs.reserve(network.heads.size());
  for (const Head& head : network.heads) outputs.push_back(head.input);
  if (outputs.empty()) outputs.push_back(network.layers.back().output);
  network.graph.set_outputs(std::move(outputs));
  return builder.deferred_errors();
}

bool works_at(const Cfg& cfg, const Shape& input, const Conventions& conventions) {
  try {
    Warnings ignored;
    Network network;
    build(cfg, Shape::checked(1, input.c, input.h, input.w), conventions, {}, ignored, network);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Finds by trial the multiple that this network needs of its width and height.
std::string suggest_sizes(const Cfg& cfg, const Shape& input, const Conventions& conventions) {
  for (int multiple = 2; multiple <= 1024; multiple *= 2) {
    const auto down = [&](int size) { return std::max(size / multiple, 1) * multiple; };
    const Shape below{1, input.c, down(input.h), down(input.w)};
    const Shape above{1, input.c, round_up(input.h, multiple), round_up(input.w, multiple)};
    if (!works_at(cfg, below, conventions) || !works_at(cfg, above, conventions)) continue;
    const Shape stated = input_shape(cfg);
    const std::string cause = stated.w == input.w && stated.h == input.h
                                  ? fmt::format("width={} and height={} at line {}", input.w,
                                                input.h, cfg.net.where("width").line)
                                  : fmt::format("the input size {}x{}", input.w, input.h);
    return fmt::format("; the cause is {}: use multiples of {}, such as {}x{}{}", cause, multiple,
                       below.w, below.h,
                       below == above ? "" : fmt::format(" or {}x{}", above.w, above.h));
  }
  return "; check which layers it names, and their strides";
}

}  // namespace

Shape input_shape(const Cfg& cfg) {
  const Section& net = cfg.net;
  if (net.find("inputs") && !net.flag("width") && !net.flag("height")) {
    return {.c = net.integer("inputs", 0, positive)};
  }
  const auto extent = [&](std::string_view key) {
    if (!net.find(key)) net.reject(key, "is missing; give width, height and channels");
    return net.integer(key, 0, positive);
  };
  const int width = extent("width");
  const int height = extent("height");
  const int channels = extent("channels");
  try {
    return Shape::checked(1, channels, height, width);
  } catch (const Error& error) {
    fail_at(net.where("width"), "{}", error.what());
  }
}

Network lower(const Cfg& cfg, const Shape& input, const Conventions& conventions,
              Warnings& warnings, const Regime& regime) {
  Network network;
  try {
    const std::string errors = build(cfg, input, conventions, regime, warnings, network);
    if (!errors.empty()) throw Error(errors);
  } catch (const SizeMismatch& mismatch) {
    throw Error(mismatch.what() + suggest_sizes(cfg, input, conventions));
  }
  return network;
}

}  // namespace gloam::darknet
