#include "tools/debug/debug.h"

#include <algorithm>

#include "core/backends/cpu/backend.h"
#include "core/base/text.h"
#include "tools/debug/subject.h"

namespace gloam::debug {
namespace {

namespace cpu = backends::cpu;

cpu::Algorithm algorithm_called(std::string_view name) {
  const auto* const found = std::ranges::find(cpu::algorithm_names, name);
  if (found == std::end(cpu::algorithm_names)) fail("there is no algorithm '{}'", excerpt(name));
  return static_cast<cpu::Algorithm>(found - std::begin(cpu::algorithm_names));
}

}  // namespace

std::vector<std::string> algorithm_names() {
  return {std::begin(cpu::algorithm_names), std::end(cpu::algorithm_names)};
}

bool is_npy_path(const std::filesystem::path& path) {
  return to_lower(path.native()).ends_with(".npy");
}

Debugger::Debugger(SharedModel model, const DebugOptions& options, const WarningHandler& on_warning)
    : subject_(std::make_unique<Subject>(std::move(model), options, on_warning)) {}

Debugger::~Debugger() = default;

const Network& Debugger::network() const {
  return subject_->model().network;
}

Shape Debugger::input_shape() const {
  return subject_->shape();
}

int Debugger::steps() const {
  return subject_->steps();
}

Trace Debugger::trace_inference(const RunOptions& run) const {
  const TestNetwork test = subject_->make(false);
  return trace_forward(test, OwnedTarget(run).target);
}

Trace Debugger::trace_training(const RunOptions& run, const std::filesystem::path& truth) const {
  const TestNetwork test = subject_->make(true);
  if (truth.empty()) return debug::trace_training(test, OwnedTarget(run).target, nullptr);
  if (test.losses.empty()) {
    fail("--truth needs a network with a loss, such as [yolo] or [softmax]");
  }
  std::vector<std::vector<train::Object>> objects;
  std::vector<float> targets;
  if (test.losses.back()->site().needs == train::Loss::Needs::targets) {
    targets = engine::read_npy(truth).values;
  } else {
    objects.assign(test.network.input_shape().n, subject_->read_labels(truth));
  }
  const train::Truth given{objects, targets};
  return debug::trace_training(test, OwnedTarget(run).target, &given);
}

std::vector<GradientCheck> Debugger::check_gradients(const GradientCheckOptions& options) const {
  return debug::check_gradients(subject_->make(true), options);
}

std::vector<Difference> Debugger::compare_backends(const CompareOptions& options) const {
  const OwnedTarget tested =
      options.algorithm.empty()
          ? OwnedTarget(options.tested)
          : OwnedTarget(cpu::make_backend(algorithm_called(options.algorithm)),
                        options.tested.threads);
  const OwnedTarget trusted({.threads = options.tested.threads, .backend = options.trusted});
  if (options.on_start) options.on_start(tested.backend->name(), trusted.backend->name());
  std::vector<Difference> differences;
  for (const bool is_training : {false, true}) {
    if (is_training && options.skips_training) break;
    std::ranges::copy(debug::compare_backends(subject_->make(is_training), tested.target,
                                              trusted.target, options.tolerances),
                      std::back_inserter(differences));
  }
  return differences;
}

std::vector<int> Debugger::layers_for(std::string_view algorithm) const {
  const cpu::Algorithm wanted = algorithm_called(algorithm);
  const graph::Graph graph = subject_->frame().graph;
  std::vector<int> layers;
  for (graph::Value value = 0; value < graph.size(); ++value) {
    const graph::Node& node = graph[value];
    const auto* const op = node.as<graph::Convolution>();
    if (!op || (!layers.empty() && layers.back() == node.layer)) continue;
    const std::vector<Shape> shapes = graph.shapes_of(node.inputs);
    if (std::ranges::count(cpu::algorithms_for(*op, shapes[0], shapes[1]).applicable, wanted) > 0) {
      layers.push_back(node.layer);
    }
  }
  return layers;
}

std::vector<Difference> Debugger::compare_streaming(const RunOptions& run, double tolerance) const {
  if (!subject_->spec().is_recurrent()) {
    fail_at({subject_->spec().file},
            "no layer keeps a state, as [rnn] does, so frames cannot affect one another; leave out "
            "--streaming");
  }
  return debug::compare_streaming(subject_->make(false), subject_->frame(), OwnedTarget(run).target,
                                  tolerance);
}

std::vector<DumpedLayer> Debugger::compare_dump(const std::filesystem::path& folder,
                                                const RunOptions& run, double tolerance) const {
  return debug::compare_dump(subject_->make(false), steps(), folder, OwnedTarget(run).target,
                             tolerance);
}

Mosaic Debugger::draw_filters(int layer, const RunOptions& run) const {
  return debug::draw_filters(subject_->make(false), layer, OwnedTarget(run).target);
}

Mosaic Debugger::draw_feature_maps(int layer, const RunOptions& run) const {
  return debug::draw_feature_maps(subject_->make(false), layer, OwnedTarget(run).target);
}

Assignments Debugger::draw_assignments(const std::filesystem::path& labels,
                                       const RunOptions& run) const {
  if (network().heads.empty()) {
    fail("--labels needs a network that detects, with [yolo] or [region]");
  }
  const TestNetwork test = subject_->make(false);
  return debug::draw_assignments(subject_->model(), test, subject_->read_labels(labels),
                                 OwnedTarget(run).target);
}

}  // namespace gloam::debug
