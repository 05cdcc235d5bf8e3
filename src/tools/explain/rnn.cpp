// The working of an [rnn] layer.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/base/text.h"
#include "core/graph/gradient.h"
#include "tools/explain/figures.h"
#include "tools/explain/study.h"

namespace gloam::explain {
namespace {

using graph::Value;

/// Returns the size of the state.
int write_sublayers(Study& study) {
  Json rows = Json::array();
  int hidden = 0;
  for (const ParameterArray& array : study.network().parameters) {
    if (array.layer != study.index() || array.role != ParameterArray::Role::weights) continue;
    if (array.sublayer == "self") hidden = array.shape.n;
    rows.push_back({{"name", array.sublayer},
                    {"inputs", array.shape.sample_size()},
                    {"outputs", array.shape.n},
                    {"weights", array.shape.size()}});
  }
  study.page.heading(
      fmt::format("Each step: state = input(x) + self(state){}, and y = output(state)",
                  study.section().flag("shortcut") ? " + state" : ""));
  if (study.section().flag("batch_normalize")) {
    study.page.remark(
        "The steps below use each batch norm's stored statistics, as inference does.");
  }
  study.page.table("connected_layers", "Each has a bias and the activation. All steps share them.",
                   rows);
  return hidden;
}

/// Returns the floats of all the slices.
std::int64_t write_training_batch(Study& study, int hidden) {
  const darknet::Section& net = study.net();
  const int batch = net.integer("batch", 1);
  const int subdivisions = std::max(net.integer("subdivisions", 1), 1);
  const std::int64_t steps = net.integer("time_steps", 1);
  const std::int64_t sequences = batch / subdivisions;
  const std::int64_t slice = sequences * hidden;
  Page& page = study.page;
  page.heading("In training");
  page.fact("batch_per_step", sequences, "batch / subdivisions = {} / {} = {}", batch, subdivisions,
            counted(sequences, "sequence"));
  page.fact("rows", steps * sequences, "{} × {} = {}, and step t of sequence b is row {} × t + b",
            counted(steps, "time step"), sequences, steps * sequences, sequences);
  page.fact("state_slices", {{"count", steps + 1}, {"floats_each", slice}},
            "{} + 1 = {}, each of {} × {} = {}; step t writes slice t + 1", steps, steps + 1,
            sequences, hidden, counted(slice, "float"));
  return (steps + 1) * slice;
}

/// Runs the steps, and sends a δ of 1 back from each output of the last.
std::vector<RnnStep> unroll(const Study& study, debug::TestNetwork test, bool has_shortcut,
                            int sequence, int unit) {
  const debug::Subject& subject = study.subject();
  darknet::Model model{subject.model().cfg, subject.model().conventions};
  model.cfg.layers[study.index()].set("shortcut", has_shortcut ? "1" : "0");
  test.network =
      debug::network_at(model, false, test.network.input_shape(), {false, subject.steps()});

  std::map<std::string_view, std::vector<Value>> branches;
  for (const StepValue& site : test.network.step_values) {
    if (site.layer == study.index()) branches[site.branch].push_back(site.value);
  }
  graph::Graph& graph = test.network.graph;
  const Value output = test.network.layers[study.index()].output;
  Tensor& delta = test.given_inputs.emplace_back(graph[output].shape);
  delta.values.resize(delta.shape.size());
  std::fill_n(delta.values.rbegin(), delta.shape.size() / subject.steps(), 1.0F);
  const graph::Seed seed{output, graph.add(graph::Input{delta.shape}, {}, study.index())};
  std::map<Value, Value> gradients;
  differentiate(graph, {&seed, 1}, branches["state"],
                [&](Value state, Value gradient) { gradients[state] = gradient; });

  std::vector<Value> observed;
  for (int step = 0; step < subject.steps(); ++step) {
    const Value state = branches["state"][step];
    observed.insert(observed.end(),
                    {branches["input"][step], branches["self"][step], state, gradients.at(state)});
  }
  const std::vector<Tensor> values = study.run(test, observed);
  std::vector<RnnStep> steps;
  for (std::span rest = values; !rest.empty(); rest = rest.subspan(4)) {
    const auto units = [&](int which) {
      const std::size_t hidden = rest[which].shape.c;
      return std::span(rest[which].values).subspan(sequence * hidden, hidden);
    };
    steps.push_back({units(0)[unit], units(1)[unit], units(2)[unit],
                     std::accumulate(units(2).begin(), units(2).end(), 0.0),
                     debug::norm(units(3))});
  }
  return steps;
}

void write_steps(Page& page, const std::vector<RnnStep>& steps, bool has_shortcut, bool is_own) {
  Json rows = Json::array();
  for (const RnnStep& step : steps) {
    rows.push_back({{"step", rows.size()},
                    {"input", json_of(step.input)},
                    {"self", json_of(step.self)},
                    {"state", json_of(step.state)},
                    {"sum_of_units", step.sum_of_units},
                    {"gradient_norm", step.gradient_norm}});
  }
  page.table(has_shortcut ? "with_shortcut" : "without_shortcut",
             is_own ? "as in the cfg" : "with the same weights", rows);
}

void find_hazards(Study& study, std::int64_t state_floats, const std::vector<RnnStep>& steps) {
  using enum Dialect;
  study.manual = "docs/layers/rnn.md";
  const darknet::Section& section = study.section();
  const bool has_shortcut = section.flag("shortcut");
  const darknet::Option* const named = section.find("activation");
  const std::string activation = named ? named->value : "logistic";
  if (has_shortcut) {
    study.hazard("RNN-5", pjreddie, "On a GPU, pjreddie's fork ignores shortcut.");
  }
  study.hazard("RNN-6", pjreddie,
               "On a CPU, pjreddie's fork allocates one slice of state, and training writes all {} "
               "floats, past its end.",
               state_floats);
  if (activation != "linear" || section.flag("batch_normalize") || section.flag("logistic")) {
    study.hazard("RNN-8", automatic,
                 "On a CPU, Darknet gives the input layer a δ that the self layer has already "
                 "changed, so its gradient is wrong.");
  }
  if (has_shortcut) {
    study.hazard("RNN-9", automatic,
                 "Darknet's backward pass rebuilds the state without the shortcut's term.");
  }
  study.hazard(
      "RNN-10", automatic,
      "At inference on a CPU, Darknet never clears the state, so each sequence starts from "
      "the last one's.");
  if (section.flag("logistic")) {
    study.hazard("RNN-12", automatic,
                 "logistic changes the self layer's activation in AlexeyAB's fork only.");
  }
  if (has_shortcut) {
    study.hazard("RNN-13", automatic, "The state is a running sum, which can grow without bound.");
  }
  const auto overflow = std::ranges::find_if(
      steps, [](const RnnStep& step) { return !std::isfinite(step.sum_of_units); });
  if (overflow != steps.end()) {
    study.hazard(
        "RNN-14", automatic,
        "The state is not finite from step {} on, and Darknet would not say where that began.",
        overflow - steps.begin());
  }
}

}  // namespace

void explain_rnn(Study& study) {
  const int hidden = write_sublayers(study);
  const std::int64_t state_floats = write_training_batch(study, hidden);

  const debug::Subject& subject = study.subject();
  const std::vector<int> at = study.position({{"sequence", subject.shape().n}, {"unit", hidden}});
  study.page.remark(fmt::format(
      "The state starts at 0{}. The gradient is the whole state's, if each output of the last step "
      "has a δ of 1.",
      subject.has_input() ? "" : ", and the input is noise"));
  const debug::TestNetwork test = subject.make(false);
  const bool has_shortcut = study.section().flag("shortcut");
  const std::vector<RnnStep> plain = unroll(study, test, false, at[0], at[1]);
  const std::vector<RnnStep> summed = unroll(study, test, true, at[0], at[1]);
  write_steps(study.page, plain, false, !has_shortcut);
  write_steps(study.page, summed, true, has_shortcut);
  find_hazards(study, state_floats, has_shortcut ? summed : plain);
  study.figure = draw_steps(plain, summed);
}

}  // namespace gloam::explain
