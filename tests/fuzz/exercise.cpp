#include "fuzz/exercise.h"

#include <algorithm>

#include "core/backends/cpu/backend.h"
#include "core/graph/passes.h"
#include "core/runtime/runner.h"
#include "engine/boxes.h"
#include "engine/decode.h"
#include "support/tensors.h"
#include "train/data/classifier_source.h"
#include "train/data/detection_set.h"
#include "train/data/detector_source.h"
#include "train/trainer/mini_batch_pass.h"
#include "train/trainer/trainer.h"
#include "train/trainer/training_graph.h"

namespace gloam::fuzz {
namespace {

/// So few that even these tensors are cut into bands.
constexpr std::int64_t tiny_band_floats = 256;

/// Whether running it takes a few milliseconds under the sanitizers.
bool is_small(const graph::Graph& graph) {
  constexpr double most_work = 100'000;
  double work = 0;
  for (graph::Value value = 0; value < graph.size(); ++value) {
    auto each = static_cast<double>(graph[value].shape.size());
    if (const auto* const pool = graph[value].as<graph::Pool>()) {
      each *= static_cast<double>(pool->window.x.size) * pool->window.y.size;
    }
    work += 100 + each + flops(graph, value) / 16;
  }
  return work <= most_work;
}

/// All of planning that needs no memory for tensors.
void lay_out(const graph::Graph& graph) {
  const graph::ChainedGraph chained = find_chains(optimize(graph), 1 << 17, 1);
  plan_memory(chained.graph, chained.chains);
}

std::vector<float> noise(std::int64_t count) {
  test::Random random(1);
  return test::random_values(random, count, 0, 1);
}

void infer(const darknet::Model& model, const backends::Backend& backend) {
  const Network& network = model.network;
  runtime::Runner runner(runtime::make_plan(network.graph, model.parameters.span(), backend, 1));
  runner.set_input(0, noise(network.input_shape().size()));
  runner.run();
  engine::Candidates candidates;
  for (int head = 0; head < std::ssize(network.heads); ++head) {
    decode(network.heads[head], runner.output(head), 0, {.score = 0.1F}, candidates);
  }
  if (candidates.scores.size() > 200) return;
  for (const Head& head : network.heads) {
    suppress_per_class(candidates, 0.45F, head.nms_distance_power);
  }
}

void read_augmentation(const darknet::Model& model, const train::Batching& batching) {
  Diagnostics ignored;
  if (!model.network.heads.empty()) {
    const data::DetectorAugmentation augmentation(model, batching, ignored);
    if (const data::MultiScale scale(model); scale.varies()) scale.at(1, 1);
  } else if (model.cfg.net.flag("width")) {
    data::ClassifierAugmentation::read(model, ignored).largest_crop(model.network.input_shape().w);
  }
}

/// What the labels of a detector would give: in each image, a box in the middle and one at an edge.
std::vector<std::vector<data::Object>> boxes_for(const darknet::Model& model, int images) {
  std::vector<data::Object> two{{{0.5F, 0.5F, 0.4F, 0.3F}}, {{0.99F, 0.01F, 0.02F, 0.02F}}};
  two.back().class_id = model.network.heads.empty() ? 0 : data::label_rules(model).classes - 1;
  return {static_cast<std::size_t>(images), two};
}

void take_step(const darknet::Model& model, const train::Batching& batching,
               std::shared_ptr<const backends::Backend> backend) {
  train::Trainer trainer(model, batching, std::move(backend));
  const Network& network = trainer.network();
  std::vector<float> targets;
  for (const auto& loss : trainer.losses()) {
    if (loss->site().needs != train::Loss::Needs::targets) continue;
    targets = noise(network.graph[loss->site().input].shape.size());
  }
  const auto objects = boxes_for(model, network.input_shape().n);
  for (int pass = 0; pass < batching.subdivisions; ++pass) {
    trainer.set_input(noise(network.input_shape().size()));
    trainer.accumulate({objects, targets});
  }
  trainer.update();
}

}  // namespace

void exercise(const darknet::Cfg& cfg, Dialect dialect) {
  Diagnostics ignored;
  darknet::Model model = load_structure(cfg, dialect, ignored);
  if (!is_small(model.network.graph)) return lay_out(model.network.graph);
  const std::shared_ptr<const backends::Backend> backend =
      backends::cpu::make_backend(std::nullopt, tiny_band_floats);
  model.parameters = parameters_to_train(model, 1);
  infer(model, *backend);

  const train::Batching batching = train::read_batching(cfg.net, ignored);
  read_augmentation(model, batching);
  const Shape one = model.network.input_shape();
  const Network network =
      model.network_for(Shape::checked(batching.mini_batch(), one.c, one.h, one.w),
                        {.is_training = true, .time_steps = batching.time_steps, .iteration = 1});
  if (is_small(network.graph) && batching.subdivisions <= 2) {
    return take_step(model, batching, backend);
  }
  train::Taps taps;
  for (const auto& loss : train::make_losses(cfg, model.conventions, network)) {
    taps.observed.push_back(loss->site().input);
    taps.seeded.push_back(loss->site().seeded);
  }
  lay_out(training_graph(network, train::VariableLayout(network), taps));
}

}  // namespace gloam::fuzz
