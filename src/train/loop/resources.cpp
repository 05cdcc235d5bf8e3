#include "train/loop/loop.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "core/base/system.h"
#include "core/runtime/settings.h"
#include "train/checkpoint/checkpoint.h"
#include "train/data/image_cache.h"

namespace gloam::loop {
namespace {

/// A checkpoint is put together in memory: the weights and up to three arrays of state, as floats
/// and then as bytes.
constexpr int copies_while_saving = 8;

/// How long training waits when all its images are gone, before it saves and fails.
constexpr std::chrono::seconds absent_images_timeout{20};

/// A thread's stack and its heap are reserved whole, which only counts under `ulimit -v`.
std::int64_t bytes_reserved_by_a_thread() {
  constexpr std::int64_t stack_and_heap = std::int64_t{8 + 64} << 20;
  rlimit cap{};
  return getrlimit(RLIMIT_AS, &cap) == 0 && cap.rlim_cur != RLIM_INFINITY ? stack_and_heap : 0;
}

std::int64_t targets_of(const train::Trainer& trainer) {
  for (const auto& loss : trainer.losses()) {
    if (loss->site().needs != train::Loss::Needs::targets) continue;
    return trainer.network().graph[loss->site().input].shape.size();
  }
  return 0;
}

RunResources try_to_allocate(const RunInputs& inputs, const train::Batching& batching,
                             const std::shared_ptr<const backends::Backend>& backend, int threads) {
  const darknet::Model& model = inputs.model;
  const train::TrainerOptions options{.threads = threads,
                                      .seed = inputs.seed,
                                      .last_iteration = inputs.last_iteration,
                                      .size = inputs.task.window};
  RunResources resources{std::make_unique<train::Trainer>(model, batching, backend, options)};
  train::Trainer& trainer = *resources.trainer;
  Shape largest = trainer.network().input_shape();  // validation keeps the cfg's size
  if (inputs.task.scaling) {
    resize(trainer, inputs.task.scaling->largest);
    largest = std::max(largest, trainer.network().input_shape(),
                       [](const Shape& a, const Shape& b) { return a.size() < b.size(); });
  }
  trainer.claim_memory();
  resources.capacity = {largest, targets_of(trainer), batching.sequences, threads};

  std::int64_t floats = resources.capacity.floats();
  if (inputs.task.validation) {
    resources.validation = trainer.make_validation_pass();
    resources.validation->runner().claim_memory();
    floats *= 2;
  }
  floats += copies_while_saving * model.network.parameter_count;
  std::optional<runtime::Runner> as_for_scoring;
  if (inputs.task.scoring) {
    as_for_scoring.emplace(trainer.executor().plan(model.network.graph, model.parameters.span()));
    as_for_scoring->claim_memory();
  }
  require_memory(floats * std::int64_t{sizeof(float)}, "loading samples and saving checkpoints");
  resources.spare_bytes = available_memory() - floats * std::int64_t{sizeof(float)};
  return resources;
}

bool resume(train::Trainer& trainer, const Task& task, const train::TrainerState& state) {
  // What recurrent layers remember has the size of the last iteration.
  if (task.scaling && !state.recurrent.empty()) {
    resize(trainer, task.scaling->size_at(trainer.iterations()));
  }
  return trainer.restore(state);
}

std::map<int, train::HeadInfo> heads_of(const darknet::Cfg& cfg, const train::Losses& losses) {
  std::map<int, train::HeadInfo> heads;
  for (const auto& loss : losses) {
    if (loss->site().needs != train::Loss::Needs::objects) continue;
    const darknet::Section& section = cfg.layers[loss->site().layer];
    train::HeadInfo& head = heads[loss->site().layer] = {std::string(section.name())};
    if (!head.type.ends_with("yolo")) continue;
    const darknet::Option* const iou_loss = section.find("iou_loss");
    head.iou_loss = iou_loss ? iou_loss->value : "mse";
    head.iou_normalizer = section.number("iou_normalizer", 0.75F);
    head.obj_normalizer = section.number("obj_normalizer", 1);
    head.cls_normalizer = section.number("cls_normalizer", 1);
  }
  return heads;
}

}  // namespace

RunResources allocate_resources(const RunInputs& inputs, const RunOptions& options) {
  const std::shared_ptr<const backends::Backend> backend = runtime::make_backend(options);
  const int threads = runtime::thread_count(options.threads);
  std::vector<Diagnostic> problems;
  std::exception_ptr thrown;
  try {
    return try_to_allocate(inputs, inputs.batching, backend, threads);
  } catch (const Error& error) {
    problems = error.diagnostics();
    thrown = std::current_exception();
  }
  // Only trying tells what fits, on every back end. A mistake in the cfg fails each try alike.
  train::Batching smaller = inputs.batching;
  const int batch = smaller.sequences * smaller.subdivisions;
  while (smaller.sequences > 1) {
    smaller.sequences /= 2;
    while (batch % smaller.sequences != 0) --smaller.sequences;
    smaller.subdivisions = batch / smaller.sequences;
    try {
      try_to_allocate(inputs, smaller, backend, threads);
    } catch (const Error&) {
      continue;
    }
    problems.push_back(
        {Severity::error, inputs.model.cfg.net.where("subdivisions"),
         fmt::format("subdivisions={} fits, with the same batch", smaller.subdivisions)});
    throw OutOfMemory(std::move(problems));
  }
  std::rethrow_exception(thrown);
}

std::vector<data::ImageCache*> image_caches(const Task& task) {
  std::vector<data::ImageCache*> caches;
  for (const data::Source* const source : {task.training.get(), task.validation.get()}) {
    if (source && source->images()) caches.push_back(source->images());
  }
  return caches;
}

void size_image_caches(const Task& task, const RunResources& resources, int host_ranks) {
  const std::vector<data::ImageCache*> caches = image_caches(task);
  std::int64_t spare = resources.spare_bytes / host_ranks;
  // Each source has its own loaders. Scoring has one more, but never runs during validation.
  for (const data::ImageCache* const cache : caches) {
    spare -=
        (resources.capacity.threads + 1) * (cache->working_bytes() + bytes_reserved_by_a_thread());
  }
  const std::int64_t budget = std::clamp<std::int64_t>(spare / 4, 0, std::int64_t{1} << 30);
  const std::int64_t for_validation = caches.size() > 1 ? budget / 8 : 0;
  for (data::ImageCache* const cache : caches) {
    cache->set_budget(cache == caches.front() ? budget - for_validation : for_validation);
  }
}

void begin_run(RunInputs& inputs, const RunResources& resources, const Settings& settings,
               Kind kind, Observer& observer, Diagnostics& warnings) {
  train::Trainer& trainer = *resources.trainer;
  size_image_caches(inputs.task, resources, settings.host_ranks);
  if (data::ImageCache* const images = inputs.task.training->images()) {
    images->set_timeout(absent_images_timeout);
  }
  if (inputs.state && !resume(trainer, inputs.task, inputs.state->trainer)) {
    warnings.warn({checkpoint::state_path(settings.weights).string()},
                  "the cfg now has another optimiser, or other recurrent sequences, which are "
                  "reset");
  }
  trainer.join(*settings.group);
  warnings.summarize();
  observer.on_start({.kind = kind,
                     .uses_pjreddie_formats = checkpoint::uses_pjreddie_formats(inputs.model),
                     .heads = heads_of(inputs.model.cfg, trainer.losses()),
                     .batch = inputs.batching.batch(),
                     .subdivisions = inputs.batching.subdivisions,
                     .ranks = settings.group->size(),
                     .epoch = inputs.task.training->epoch(),
                     .iterations_done = trainer.iterations(),
                     .last_iteration = inputs.last_iteration,
                     .seed = inputs.seed,
                     .state_file = inputs.state ? checkpoint::state_path(settings.weights) : "",
                     .score_name = inputs.task.scoring ? inputs.task.scoring->name : ""});
  // The trainer has its own.
  inputs.state.reset();
  inputs.model.parameters = {};
}

void resize(train::Trainer& trainer, const Size& size) {
  const Shape now = trainer.network().input_shape();
  if (size != Size{now.w, now.h}) trainer.resize(size.width, size.height);
}

}  // namespace gloam::loop
