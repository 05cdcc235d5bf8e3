// What is said of every layer, and the choice of what else to say.

#include "tools/explain/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/output.h"
#include "core/base/text.h"
#include "media/image/images.h"
#include "tools/explain/study.h"

namespace gloam::explain {
namespace {

/// A list of what comes several times has it once, with its count.
std::string tallied(const std::vector<std::string>& items) {
  std::vector<std::pair<std::string, int>> counts;
  for (const std::string& item : items) {
    const auto same = std::ranges::find(counts, item, &std::pair<std::string, int>::first);
    ++(same == counts.end() ? counts.emplace_back(item, 0) : *same).second;
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [item, count] : counts) {
    parts.push_back(count == 1 ? item : fmt::format("{} ({} times)", item, count));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

void describe_parameters(Study& study) {
  Json arrays = Json::array();
  std::vector<std::string> parts;
  for (const ParameterArray& array : study.network().parameters) {
    if (array.layer != study.index()) continue;
    arrays.push_back(
        {{"name", debug::name_of(array)}, {"count", array.shape.size()}, {"offset", array.offset}});
    parts.push_back(fmt::format("{} {}", debug::name_of(array), array.shape.size()));
  }
  const std::int64_t count = study.layer().parameters;
  study.page.fact("parameters", count, "{}{}{}", count,
                  parts.empty() ? "" : ", stored in this order: ", fmt::join(parts, ", "));
  study.page.set("arrays", arrays);
}

void describe_layer(Study& study) {
  // For one sample and one step.
  const Network& network = study.subject().spec().network;
  const graph::Graph& graph = network.graph;
  const Layer& layer = network.layers[study.index()];
  const Dialect dialect = study.subject().model().conventions.fork.dialect;
  Page& page = study.page;
  page.set("layer", study.index());
  page.set("type", layer.type);
  page.set("line", layer.where.line);
  page.set("dialect", darknet::name_of(dialect));
  page.heading(fmt::format("Layer {} [{}] at {}, in the dialect {}", study.index(), layer.type,
                           printable(to_string(layer.where)), darknet::name_of(dialect)));

  const Shape& in = graph[layer.input].shape;
  const Shape& out = graph[layer.output].shape;
  page.fact("input", json_of(in), "{} (width x height x channels)", to_string(in));
  page.fact("output", json_of(out), "{}", to_string(out));
  describe_parameters(study);

  std::vector<std::string> ops;
  std::vector<int> sources;
  for (graph::Value value = 0; value < graph.size(); ++value) {
    const graph::Node& node = graph[value];
    if (node.layer != study.index() || node.inputs.empty()) continue;
    ops.emplace_back(name_of(node.op));
    for (const graph::Value input : node.inputs) sources.push_back(graph[input].layer);
  }
  page.fact("ops", ops, "{}", ops.empty() ? "none, since it passes a tensor on" : tallied(ops));
  if (ops.empty()) sources.push_back(graph[layer.output].layer);
  std::erase_if(sources, [&](int source) { return source < 0 || source == study.index(); });
  std::ranges::sort(sources);
  sources.erase(std::ranges::unique(sources).begin(), sources.end());
  page.set("reads_layers", sources);
  if (!sources.empty() && sources != std::vector{study.index() - 1}) {
    page.line("reads layers", listed(sources));
  }
}

void explain_other(Study& study) {
  if (!study.has_input() && study.options().at.empty()) return;
  const std::vector<int> at =
      study.position_in(study.graph()[study.layer().output].shape, "channel");
  if (!study.has_input()) return study.page.remark("Give an input to see the value here.");
  const Tensor output = study.values_of({study.layer().output}).front();
  const float value = output.view()(at[0], at[1], at[2], at[3]);
  const auto all = debug::Statistics::of(output.values);
  study.page.fact("value", json_of(value), "{}, where the whole output is from {} to {}",
                  number(value), number(all.minimum), number(all.maximum));
}

bool has_anchors(const Head& head) {
  return head.kind != Head::Kind::detection && head.kind != Head::Kind::anchor_free;
}

void explain_by_type(Study& study) {
  const std::vector<Head>& heads = study.network().heads;
  const auto head = std::ranges::find(heads, study.index(), &Head::layer);
  if (head != heads.end() && has_anchors(*head)) return explain_head(study, *head);

  const std::string& type = study.layer().type;
  if (!study.options().labels.empty() || study.options().seen) {
    std::vector<int> layers;
    for (const Head& other : heads) {
      if (has_anchors(other)) layers.push_back(other.layer);
    }
    throw BadRequest(fmt::format(
        "labels and a count of images seen are for a [yolo] or [region], but layer {} is [{}]; {}",
        study.index(), type,
        layers.empty() ? "leave them out" : "choose among the layers " + listed(layers)));
  }
  if (type == "convolutional") return explain_convolution(study);
  if (type == "maxpool" && !study.section().flag("maxpool_depth")) return explain_maxpool(study);
  if (type == "rnn") return explain_rnn(study);
  explain_other(study);
}

void list_hazards(Study& study) {
  const darknet::DialectChoice& fork = study.subject().model().conventions.fork;
  std::erase_if(study.hazards, [&](const Hazard& hazard) {
    return fork.is_explicit && hazard.fork != Dialect::automatic && hazard.fork != fork.dialect;
  });
  Json list = Json::array();
  if (!study.manual.empty()) {
    study.page.heading(fmt::format("Hazards that this layer meets in Darknet ({})", study.manual));
    if (!study.scope.empty()) study.page.remark(std::string(study.scope));
    if (study.hazards.empty()) study.page.remark("None.");
  }
  for (const Hazard& hazard : study.hazards) {
    list.push_back({{"id", hazard.id}, {"text", hazard.text}});
    study.page.line(hazard.id, hazard.text);
  }
  study.page.set("hazards", list);
}

}  // namespace

Explanation explain(const SharedModel& model, const Options& options,
                    const WarningHandler& on_warning) {
  if (const auto count = std::ssize(model->network.layers);
      options.layer < 0 || options.layer >= count) {
    throw BadRequest(fmt::format("there is no layer {}; {} has layers 0 to {}", options.layer,
                                 model->file, count - 1));
  }
  if (!options.figure.empty()) {
    if (to_lower(options.figure.extension().native()) != ".png") {
      throw BadRequest("a figure is a PNG image, so its name must end in .png");
    }
    check_output(options.figure, media::image_output);
  }

  Study study(model, options, on_warning);
  describe_layer(study);
  explain_by_type(study);
  list_hazards(study);
  if (!options.figure.empty()) {
    if (!study.figure) {
      throw BadRequest(
          fmt::format("there are figures of [convolutional], [maxpool], [region], [yolo] and "
                      "[rnn], but none of layer {}, which is this [{}]{}",
                      options.layer, study.layer().type,
                      study.section().flag("maxpool_depth") ? " with maxpool_depth" : ""));
    }
    write_output(options.figure, media::image_output, media::render_png(*study.figure));
  }
  return {study.page.text().substr(1), to_text(study.page.json())};
}

}  // namespace gloam::explain
