// [rnn], [crnn] and [history]: the recurrent layers without gates.

#include "darknet/layers/layers.h"
#include "darknet/layers/recurrence.h"

namespace gloam::darknet {
namespace {

using graph::Value;

/// h ← F_input(x) + F_self(h), plus h itself with `shortcut`; y = F_output(h). Each F applies the
/// activation, and the sum gets none.
Value unroll_rnn(LayerBuilder& layer, const Wiring& wiring, int hidden, int outputs,
                 std::string_view self_activation) {
  const Timeline time(layer);
  const std::string_view activation = layer.activation("logistic");
  const bool has_shortcut = layer.section().flag("shortcut");
  const Shape in = layer.shape(layer.input());
  const Shape state = wiring.output_shape(in, hidden);
  const Sublayer f_input(time, wiring, "input", in, hidden, activation);
  const Sublayer f_self(time, wiring, "self", state, hidden, self_activation);
  const Sublayer f_output(time, wiring, "output", state, outputs, activation);
  layer.set_summary(
      fmt::format("hidden={} {}{}", hidden, activation, has_shortcut ? " shortcut" : ""));

  const Value inputs = f_input(layer.input());
  Carried h(time, state);
  std::vector<Value> states;
  for (int step = 0; step < time.steps(); ++step) {
    const Value input = time.record(step, "input", time.at(inputs, step));
    const Value self = time.record(step, "self", f_self(h.value));
    const Value sum = layer.sum(self, input);
    h.value = time.record(step, "state", has_shortcut ? layer.sum(sum, h.value) : sum);
    states.push_back(h.value);
  }
  h.store();
  const Value all = f_output(time.joined(states));
  for (int step = 0; step < time.steps(); ++step) time.record(step, "output", time.at(all, step));
  return all;
}

/// pjreddie's fork ignores `hidden`. AlexeyAB's reads it, with a default of 1 that nobody means.
int hidden_size(const LayerBuilder& layer, int outputs) {
  const Conventions& conventions = layer.conventions();
  const Dialect fork =
      conventions.fork.is_explicit ? conventions.fork.dialect : conventions.rnn_hidden;
  if (fork == Dialect::pjreddie) return outputs;
  return layer.section().integer("hidden", fork == Dialect::alexeyab ? 1 : outputs, positive);
}

/// The forks' [crnn] layers have different keys.
bool is_pjreddie_crnn(const LayerBuilder& layer) {
  const auto has = [&](std::string_view key) { return layer.section().find(key) != nullptr; };
  const bool has_pjreddie_key = has("output_filters") || has("hidden_filters");
  if (has_pjreddie_key != (has("output") || has("hidden"))) return has_pjreddie_key;
  return layer.conventions().fork.dialect == Dialect::pjreddie;
}

}  // namespace

Value lower_rnn(LayerBuilder& layer) {
  const Section& section = layer.section();
  const int outputs = section.integer("output", 1, positive);
  const std::string_view self_activations[] = {layer.activation("logistic"), "logistic", "loggy"};
  return unroll_rnn(layer, {}, hidden_size(layer, outputs), outputs,
                    self_activations[section.integer("logistic", 0, {0, 2})]);
}

Value lower_crnn(LayerBuilder& layer) {
  const auto count = [&](std::string_view key) {
    return layer.section().integer(key, 1, positive);
  };
  const std::string_view activation = layer.activation("logistic");
  if (!is_pjreddie_crnn(layer)) {
    return unroll_rnn(layer, Wiring::convolutional(layer), count("hidden"), count("output"),
                      activation);
  }
  const Wiring fixed{graph::WindowAxis{.size = 3, .pad_before = 1, .pad_after = 1}};
  return unroll_rnn(layer, fixed, count("hidden_filters"), count("output_filters"), activation);
}

/// The last `history_size` inputs, newest first. Darknet forgets to shift them if time_steps=1.
Value lower_history(LayerBuilder& layer) {
  const Timeline time(layer);
  const int size = layer.section().integer("history_size", 4, positive);
  layer.set_summary(fmt::format("x{}", size));
  if (size == 1) return layer.input();
  const Shape in = layer.shape(layer.input());
  const Shape kept = layer.sample_shape(std::int64_t{in.c} * (size - 1), in.h, in.w);

  Carried earlier(time, kept);
  std::vector<Value> outputs;
  for (int step = 0; step < time.steps(); ++step) {
    outputs.push_back(layer.add(graph::Concat{}, {time.at(layer.input(), step), earlier.value}));
    earlier.value = layer.channels(outputs.back(), 0, kept.c);
  }
  earlier.store();
  return time.joined(outputs);
}

}  // namespace gloam::darknet
