#include "train/loop/loop.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/base/system.h"
#include "train/data/image_cache.h"
#include "train/trainer/mini_batch_pass.h"

namespace gloam::loop {
namespace {

using distributed::Message;

enum class Request { train, validate, score, end };

constexpr int divergence_cause = 1;

std::optional<Score> measure(const Scoring& scoring, const train::Trainer& trainer,
                             std::span<const float> parameters, Diagnostics& warnings) {
  try {
    if (!parameters.empty()) return scoring.measure(parameters);
    return scoring.measure(trainer.parameters().span());
  } catch (const data::NoReadableImage& error) {
    // All ranks learn of it together. The images may be back the next time.
    warnings.warn({}, "iteration {} has no score: {}", trainer.iterations(), error.what());
    return std::nullopt;
  }
}

/// Puts a mini-batch's samples into the trainer, and gives their truth.
train::Truth feed(train::Trainer& trainer, const data::MiniBatch& batch) {
  for (int sequence = 0; sequence < std::ssize(batch.starts_afresh); ++sequence) {
    if (batch.starts_afresh[sequence] != 0) trainer.reset_state(sequence);
  }
  trainer.copy_input(batch.input);
  return {batch.objects, batch.targets};
}

/// The mean loss of the source's first mini-batches; nothing if it is not finite, or if no image
/// can be read. The group's ranks share them, and only rank 0's result counts.
std::optional<float> measure_validation_loss(const RunResources& resources,
                                             const data::Source& source, int mini_batches,
                                             distributed::Group& group) {
  runtime::Runner& runner = resources.validation->runner();
  const int subdivisions = resources.trainer->batching().subdivisions;
  // Recurrent layers go through the mini-batches in order, so rank 0 then takes all.
  const int stride = runner.state_floats() > 0 ? 1 : group.size();
  const int first = group.rank() < stride ? group.rank() : mini_batches;
  int ordered = first;
  Prefetcher prefetcher(source, resources.capacity, [&]() -> std::optional<Prefetcher::Order> {
    if (ordered >= mini_batches) return std::nullopt;
    const int index = std::exchange(ordered, ordered + stride);
    return {{{.iteration = 1 + index / subdivisions, .subdivision = index % subdivisions},
             runner.plan().inputs.front().layout.shape}};
  });

  runner.reset_state();
  double own = 0;
  try {
    for (int index = first; index < mini_batches; index += stride) {
      const data::MiniBatch& batch = prefetcher.next();
      for (int sequence = 0; sequence < std::ssize(batch.starts_afresh); ++sequence) {
        if (batch.starts_afresh[sequence] != 0) runner.reset_state(sequence);
      }
      runner.copy_input(0, batch.input);
      own += resources.validation->validation_loss({batch.objects, batch.targets},
                                                   {resources.trainer->seen()}) /
             mini_batches;
    }
  } catch (const data::NoReadableImage&) {
    own = NAN;  // the cache warns of the images, which may be back the next time
  }
  double mean = 0;
  for (distributed::Message& part : group.gather(distributed::Message::of(own))) {
    mean += part.take<double>();
  }
  if (std::abs(mean) <= std::numeric_limits<float>::max()) return static_cast<float>(mean);
  return std::nullopt;
}

/// The side of every rank but 0.
class Follower {
 public:
  Follower(const Settings& settings, const TaskMaker& maker, Observer& observer)
      : group_(*settings.group),
        observer_(observer),
        warnings_([this](std::string_view message) { unreported_.emplace_back(message); }),
        inputs_(settings, maker, observer, warnings_),
        resources_(allocate_resources(inputs_, settings.run)) {
    begin_run(inputs_, resources_, settings, maker.kind, observer, warnings_);
    unreported_.clear();  // rank 0 has printed the same ones
  }

  void serve() {
    Worker worker(inputs_, resources_, group_);
    while (true) {
      Message request = group_.broadcast();
      const auto kind = request.take<Request>();
      if (kind == Request::end) return;
      IterationResult result;
      if (kind == Request::train) {
        result = worker.train();
      } else if (kind == Request::validate) {
        measure_validation_loss(resources_, *inputs_.task.validation, request.take<int>(), group_);
      } else if (inputs_.task.scoring) {
        Diagnostics repeated;
        measure(*inputs_.task.scoring, *resources_.trainer, request.take<std::vector<float>>(),
                repeated);
      }
      for (data::ImageCache* const cache : image_caches(inputs_.task)) {
        cache->report_damage(warnings_);
      }
      group_.gather(
          Message::of(observer_.should_stop(), std::exchange(unreported_, {}), result.heads));
    }
  }

 private:
  distributed::Group& group_;
  Observer& observer_;
  std::vector<std::string> unreported_;
  Diagnostics warnings_;
  RunInputs inputs_;
  RunResources resources_;
};

}  // namespace

Worker::Worker(const RunInputs& inputs, const RunResources& resources,
               const distributed::Group& group)
    : inputs_(inputs),
      trainer_(*resources.trainer),
      group_(group),
      next_position_{inputs.seed, trainer_.iterations() + 1, group.rank()},
      prefetcher_(*inputs.task.training, resources.capacity, [this] { return next_order(); }) {}

std::optional<Prefetcher::Order> Worker::next_order() {
  const data::Position position = next_position_;
  if (inputs_.last_iteration > 0 && position.iteration > inputs_.last_iteration) {
    return std::nullopt;
  }
  next_position_.subdivision += group_.size();
  if (next_position_.subdivision >= inputs_.batching.subdivisions) {
    next_position_ = {position.seed, position.iteration + 1, group_.rank()};
  }
  Shape input = trainer_.network().input_shape();
  if (inputs_.task.scaling) {
    const Size size = inputs_.task.scaling->size_at(position.iteration);
    input.w = size.width;
    input.h = size.height;
  }
  return {{position, input}};
}

IterationResult Worker::train(const OnBatch& on_batch) {
  IterationResult result;
  const Stopwatch iteration_time;
  for (int subdivision = group_.rank(); subdivision < inputs_.batching.subdivisions;
       subdivision += group_.size()) {
    const Stopwatch loading_time;
    const data::MiniBatch& batch = prefetcher_.next();
    result.loading_seconds += loading_time.seconds();
    if (on_batch) on_batch(batch, subdivision);
    learn_from(batch, result);
  }
  const train::IterationReport report = trainer_.update();
  result.record = {.iteration = report.iteration,
                   .loss = static_cast<float>(report.loss),
                   .rate = static_cast<float>(report.rate)};
  result.seen = trainer_.seen();
  result.training_seconds = iteration_time.seconds() - result.loading_seconds;
  return result;
}

void Worker::learn_from(const data::MiniBatch& batch, IterationResult& result) {
  resize(trainer_, {batch.input.shape.w, batch.input.shape.h});
  try {
    const std::span<const train::LossReport> reports = trainer_.accumulate(feed(trainer_, batch));
    for (std::size_t index = 0; index < reports.size(); ++index) {
      if (const auto& head = reports[index].head) {
        result.heads.push_back({trainer_.losses()[index]->site().layer, *head});
      }
    }
  } catch (const train::Divergence& divergence) {
    const Buffer parameters = trainer_.parameters();
    train::DivergenceSite site{.iteration = trainer_.iterations() + 1, .loss = divergence.layer};
    site.first_output = std::move(trainer_).first_non_finite_layer(batch.input);
    throw train::describe_divergence(inputs_.model.network, parameters.span(), site);
  }
}

IterationResult Coordinator::train(const std::function<IterationResult()>& own_share) {
  group_.broadcast(Message::of(Request::train));
  IterationResult result = own_share();
  std::vector<std::vector<HeadReport>> by_rank = gather_reports();
  by_rank.front() = std::exchange(result.heads, {});
  const int subdivisions = resources_.trainer->batching().subdivisions;
  const std::size_t each = by_rank.front().size() / divide_up(subdivisions, group_.size());
  for (int subdivision = 0; subdivision < subdivisions; ++subdivision) {
    const auto heads = std::span(by_rank[subdivision % group_.size()])
                           .subspan(subdivision / group_.size() * each, each);
    result.heads.insert(result.heads.end(), heads.begin(), heads.end());
  }
  return result;
}

std::optional<float> Coordinator::validation_loss(const data::Source& source, int mini_batches) {
  group_.broadcast(Message::of(Request::validate, mini_batches));
  const std::optional<float> loss =
      measure_validation_loss(resources_, source, mini_batches, group_);
  gather_reports();
  return loss;
}

std::optional<Score> Coordinator::score(const Scoring& scoring, Diagnostics& warnings,
                                        std::span<const float> parameters) {
  if (group_.size() > 1) {
    group_.broadcast(
        Message::of(Request::score, std::vector(parameters.begin(), parameters.end())));
  }
  try {
    std::optional<Score> score = measure(scoring, *resources_.trainer, parameters, warnings);
    gather_reports();
    return score;
  } catch (const Error& error) {
    if (group_.size() == 1) throw;
    // The others are left halfway, so the caller must not skip this.
    throw distributed::Failure(error.what(), 0);
  }
}

void Coordinator::pass_on_warnings(Diagnostics& warnings) {
  for (const std::string& warning : std::exchange(new_warnings_, {})) {
    warnings.warn({}, "{}", warning);
  }
}

void Coordinator::dismiss() {
  group_.broadcast(Message::of(Request::end));
}

std::vector<std::vector<HeadReport>> Coordinator::gather_reports() {
  std::vector<Message> reports = group_.gather({});
  std::vector<std::vector<HeadReport>> heads(reports.size());
  for (std::size_t rank = 1; rank < reports.size(); ++rank) {
    should_stop_ = reports[rank].take<bool>() || should_stop_;
    for (const std::string& warning : reports[rank].take<std::vector<std::string>>()) {
      if (seen_warnings_.insert(warning).second) {
        new_warnings_.push_back(fmt::format("rank {}: {}", rank, warning));
      }
    }
    heads[rank] = reports[rank].take<std::vector<HeadReport>>();
  }
  return heads;
}

bool is_divergence(const distributed::Failure& failure) {
  return failure.cause == divergence_cause;
}

void follow(const Settings& settings, const TaskMaker& maker, Observer& observer) {
  try {
    Follower(settings, maker, observer).serve();
  } catch (const train::Diverged& error) {
    settings.group->report_failure(error.what(), divergence_cause);
    throw;
  }
}

}  // namespace gloam::loop
