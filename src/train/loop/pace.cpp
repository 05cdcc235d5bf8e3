// A rehearsal: a few iterations that are timed and then forgotten.

#include <algorithm>
#include <utility>

#include "core/base/system.h"
#include "core/runtime/settings.h"
#include "train/data/image_cache.h"
#include "train/loop/loop.h"

namespace gloam::loop {
namespace {

/// Over the whole run, as a share of the largest size's.
double mean_area(const RunInputs& inputs) {
  if (!inputs.task.scaling) return 1;
  constexpr int points = 60;
  const auto area = [](Size size) { return static_cast<double>(size.width) * size.height; };
  double sum = 0;
  for (int point = 0; point < points; ++point) {
    sum += area(inputs.task.scaling->size_at(1 + inputs.last_iteration * point / points));
  }
  return sum / points / area(inputs.task.scaling->largest);
}

}  // namespace

train::Pace rehearse(const Settings& settings, const TaskMaker& maker, double seconds) {
  const Observer nobody;
  Diagnostics said_by_the_run;
  const RunInputs inputs(settings, maker, nobody, said_by_the_run);
  const RunResources resources = allocate_resources(inputs, settings.run);
  size_image_caches(inputs.task, resources, settings.host_ranks);
  train::Trainer& trainer = *resources.trainer;
  const data::Source& source = *inputs.task.training;

  // The first pass is slow, and is not counted. The median resists a busy moment.
  std::vector<double> passes;
  std::vector<double> updates;
  std::vector<double> loads;
  const auto learn = [&](const data::MiniBatch& batch) {
    const Stopwatch pass;
    trainer.copy_input(batch.input);
    trainer.accumulate({batch.objects, batch.targets});
    passes.push_back(pass.seconds());
    if (std::ssize(passes) % inputs.batching.subdivisions != 0) return;
    const Stopwatch update;
    trainer.update();
    updates.push_back(update.seconds());
  };
  // Always the same mini-batch, so that only its first loading reads files.
  const auto load_and_learn = [&] {
    std::optional<Prefetcher::Order> order{{{inputs.seed}, trainer.network().input_shape()}};
    const Stopwatch loading;
    Prefetcher prefetcher(source, resources.capacity, [&] { return std::exchange(order, {}); });
    const data::MiniBatch& batch = prefetcher.next();
    const double taken = loading.seconds();
    learn(batch);
    return taken;
  };
  const Stopwatch all;
  const double first_load = load_and_learn();
  data::ImageCache* const cache = source.images();
  do {
    loads.push_back(load_and_learn());
  } while (loads.size() < 2 || all.seconds() < seconds);
  passes.erase(passes.begin());
  const auto median = [](std::vector<double>& values) {
    std::ranges::sort(values);
    return values.empty() ? 0 : values[(values.size() - 1) / 2];
  };

  const bool overlaps = settings.run.backend == Backend::cuda;
  const double pass = median(passes);
  const double load = median(loads);
  const double decoded =
      cache ? static_cast<double>(std::max<std::int64_t>(cache->images_held(), 1)) : 1;
  return {.mini_batch = (overlaps ? std::max(pass, load) : pass + load) * mean_area(inputs),
          .update = median(updates),
          .decoding = std::max(first_load - load, 0.0) / decoded,
          .cached_images = cache ? cache->capacity() : 0};
}

}  // namespace gloam::loop
