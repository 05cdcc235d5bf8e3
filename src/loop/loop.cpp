#include "loop/loop.h"

#include <algorithm>
#include <chrono>
#include <new>

#include "data/image_cache.h"
#include "loop/archive.h"
#include "loop/chart_keeper.h"
#include "loop/checkpoint.h"
#include "loop/diagnosis.h"
#include "loop/engine.h"
#include "loop/sample_pictures.h"
#include "train/divergence.h"

namespace gloam::loop {
namespace {

/// Pictures of samples are saved from the start of a run, until there are this many.
constexpr std::int64_t shown_samples = 64;

double seconds_since(std::chrono::steady_clock::time_point then) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - then).count();
}

class Run {
 public:
  Run(const Settings& settings, const TaskMaker& maker, Observer& observer);

  Outcome to_end();

 private:
  void resume(const RunState& state);
  std::optional<Prefetcher::Order> next_order();
  void iterate_to_end();
  Step train_once(Prefetcher& prefetcher);
  void learn_from(const data::MiniBatch& batch, Step& step);
  std::optional<float> validate_if_due() const;
  void save_if_due();
  bool is_score_due() const;
  void score_if_due();
  void save(std::span<const std::filesystem::path> paths);
  void take_snapshot_if_cheap();
  std::string rescue();
  void report_damage();
  void wind_up();

  bool is_last(std::int64_t iteration) const { return iteration == start_.last_iteration; }
  bool is_finished() const { return start_.last_iteration > 0 && is_last(trainer_.iterations()); }

  const Settings& settings_;
  Observer& observer_;
  Warnings warnings_;
  Start start_;
  Engine engine_;
  train::Trainer& trainer_;
  Archive archive_;
  ChartKeeper charts_;
  data::Position next_position_;
  /// During an iteration the trainer cannot be saved, so a recent copy stands by.
  bool is_between_iterations_ = true;
  std::optional<Snapshot> snapshot_;
  std::chrono::steady_clock::time_point next_snapshot_;
};

Run::Run(const Settings& settings, const TaskMaker& maker, Observer& observer)
    : settings_(settings),
      observer_(observer),
      warnings_(settings.on_warning),
      start_(settings, maker, observer, warnings_),
      engine_(make_engine(start_, settings.run)),
      trainer_(*engine_.trainer),
      archive_(start_, settings, maker.kind, observer, warnings_),
      charts_(settings.chart_folder,
              {base_name(settings.cfg), start_.last_iteration,
               start_.task.scoring ? start_.task.scoring->name : ""},
              warnings_),
      next_position_{start_.seed, trainer_.iterations() + 1} {
  size_image_caches(start_.task, engine_);
  if (start_.state) resume(*start_.state);
  warnings_.summarize();
  observer.on_start({.kind = maker.kind,
                     .model = &start_.model,
                     .batching = start_.batching,
                     .epoch = start_.task.training->epoch(),
                     .iterations_done = trainer_.iterations(),
                     .last_iteration = start_.last_iteration,
                     .seed = start_.seed,
                     .state_file = start_.state ? state_path(settings.weights) : "",
                     .score_name = start_.task.scoring ? start_.task.scoring->name : ""});
  // The trainer has its own.
  start_.state.reset();
  start_.model.parameters = {};
}

void Run::resume(const RunState& state) {
  // What recurrent layers remember has the size of the last iteration.
  if (start_.task.scaling && !state.trainer.recurrent.empty()) {
    resize(trainer_, start_.task.scaling->size_at(trainer_.iterations()));
  }
  if (trainer_.restore(state.trainer)) return;
  warnings_.add({state_path(settings_.weights).string()},
                "the cfg now has another optimiser, or other recurrent sequences, which start "
                "afresh");
}

std::optional<Prefetcher::Order> Run::next_order() {
  const data::Position position = next_position_;
  if (start_.last_iteration > 0 && position.iteration > start_.last_iteration) return std::nullopt;
  if (++next_position_.subdivision == start_.batching.subdivisions) {
    next_position_ = {position.seed, position.iteration + 1};
  }
  Shape input = start_.model.network.input_shape();
  input.n = static_cast<int>(start_.batching.mini_batch());
  if (start_.task.scaling) {
    const InputSize size = start_.task.scaling->size_at(position.iteration);
    input.w = size.width;
    input.h = size.height;
  }
  return {{position, input}};
}

Outcome Run::to_end() {
  try {
    iterate_to_end();
    if (!is_finished()) save({{archive_.names().stopped()}});
  } catch (const Diverged& error) {
    const std::string advice = archive_.fall_back();
    wind_up();
    fail("{}\n{}", error.what(), advice);
  } catch (const Error& error) {
    fail("{}\n{}", error.what(), rescue());
  } catch (const std::bad_alloc&) {
    fail("out of memory; raise subdivisions, or use fewer threads\n{}", rescue());
  } catch (const std::exception&) {
    rescue();
    throw;
  }
  archive_.settle();
  wind_up();
  return {is_finished() ? archive_.names().finished() : archive_.names().stopped(), is_finished()};
}

/// Saves what can be saved after an error, and says in a line what that is.
std::string Run::rescue() {
  for (data::ImageCache* const cache : image_caches(start_.task)) cache->set_budget(0);
  std::string_view failure;
  try {
    if (is_between_iterations_ && trainer_.iterations() > archive_.latest_iteration()) {
      save({{archive_.names().stopped()}});
    } else if (snapshot_) {
      archive_.save(std::move(*snapshot_), {{archive_.names().stopped()}});
    }
  } catch (const std::exception&) {
    failure = "; the iterations since could not be saved";
  }
  archive_.settle();
  wind_up();
  if (archive_.latest().empty()) return "no checkpoint has been saved";
  return fmt::format("the last good checkpoint is {}, from iteration {}{}",
                     archive_.latest().string(), archive_.latest_iteration(), failure);
}

void Run::report_damage() {
  for (data::ImageCache* const cache : image_caches(start_.task)) cache->report_damage(warnings_);
}

void Run::wind_up() {
  charts_.write(archive_.history());
  report_damage();
  warnings_.summarize();
  for (const data::ImageCache* const cache : image_caches(start_.task)) {
    cache->summarize_damage(warnings_);
  }
}

void Run::save(std::span<const std::filesystem::path> paths) {
  if (paths.empty()) return;
  snapshot_.reset();
  archive_.save(Snapshot(trainer_), paths);
}

/// As often as takes half a percent of the time.
void Run::take_snapshot_if_cheap() {
  constexpr int pause_per_copy = 200;
  const auto began = std::chrono::steady_clock::now();
  if (began < next_snapshot_ || archive_.latest_iteration() == trainer_.iterations()) return;
  snapshot_.emplace(trainer_);
  next_snapshot_ = began + pause_per_copy * (std::chrono::steady_clock::now() - began);
}

void Run::iterate_to_end() {
  Prefetcher prefetcher(*start_.task.training, engine_.capacity, [this] { return next_order(); });
  // A checkpoint comes before each scoring, so a resumed run may owe one.
  score_if_due();
  while (!is_finished() && !observer_.wants_to_stop()) {
    Step step = train_once(prefetcher);
    archive_.note_loss(step.record.loss);
    archive_.history().push_back(step.record);
    is_between_iterations_ = true;
    step.record.validation_loss = validate_if_due();
    archive_.history().back() = step.record;
    report_damage();
    observer_.on_update(step);
    save_if_due();
    score_if_due();
    step.record = archive_.history().back();
    step.best_score = archive_.best_score();
    observer_.on_iteration(step);
    if (!is_finished()) charts_.write_if_due(archive_.history());
    take_snapshot_if_cheap();
  }
}

Step Run::train_once(Prefetcher& prefetcher) {
  Step step{.best_score = archive_.best_score()};
  const auto began = std::chrono::steady_clock::now();
  const std::int64_t iteration = trainer_.iterations() + 1;
  for (int subdivision = 0; subdivision < start_.batching.subdivisions; ++subdivision) {
    const auto asked = std::chrono::steady_clock::now();
    const data::MiniBatch& batch = prefetcher.next();
    step.loading_seconds += seconds_since(asked);
    if (!settings_.samples_folder.empty() && trainer_.seen() - start_.model.seen < shown_samples) {
      save_samples(settings_.samples_folder, batch, iteration, subdivision,
                   start_.task.class_names);
    }
    is_between_iterations_ = false;
    learn_from(batch, step);
  }
  const train::IterationReport report = trainer_.update();
  const auto loss = static_cast<float>(report.loss);
  const float before = archive_.history().empty() ? loss : archive_.history().back().average_loss;
  step.record = {iteration, loss, static_cast<float>(0.9 * before + 0.1 * loss),
                 static_cast<float>(report.rate)};
  step.seen = trainer_.seen();
  step.training_seconds = seconds_since(began) - step.loading_seconds;
  return step;
}

void Run::learn_from(const data::MiniBatch& batch, Step& step) {
  resize(trainer_, {batch.input.shape.w, batch.input.shape.h});
  try {
    const std::span<const train::LossReport> reports = trainer_.accumulate(feed(trainer_, batch));
    for (std::size_t index = 0; index < reports.size(); ++index) {
      if (const auto& head = reports[index].head) {
        step.heads.push_back({trainer_.losses()[index]->site().layer, *head});
      }
    }
  } catch (const train::Divergence& divergence) {
    const Buffer parameters = trainer_.parameters();
    Symptoms symptoms{.iteration = trainer_.iterations() + 1, .loss = divergence.layer};
    symptoms.first_output = std::move(trainer_).first_non_finite_layer(batch.input);
    throw Diverged(diagnose(start_.model.network, parameters.span(), symptoms));
  }
}

/// About ten times in a run, on at most a tenth as many samples as were trained on meanwhile. A
/// forward pass is a third of a step, so that costs about 3%.
std::optional<float> Run::validate_if_due() const {
  constexpr std::int64_t longest_period = 500;
  const std::int64_t period =
      start_.last_iteration == 0
          ? longest_period
          : std::clamp<std::int64_t>(start_.last_iteration / 10, 10, longest_period);
  const data::Source* const source = start_.task.validation.get();
  if (!source || (trainer_.iterations() % period != 0 && !is_finished())) return std::nullopt;
  const std::int64_t mini_batches =
      std::min(period * start_.batching.subdivisions / 10,
               divide_up(source->epoch(), start_.batching.mini_batch()));
  return validation_loss(engine_, *source, static_cast<int>(mini_batches));
}

/// The rolling checkpoint comes last, so that a run which goes on from it has missed none.
void Run::save_if_due() {
  const CheckpointNames& names = archive_.names();
  const std::int64_t iteration = trainer_.iterations();
  std::vector<std::filesystem::path> due;
  if (is_finished()) due.push_back(names.finished());
  if (auto numbered = names.numbered(iteration)) due.push_back(std::move(*numbered));
  if (names.is_rolling_due(iteration) || is_score_due()) due.push_back(names.rolling());
  save(due);
}

bool Run::is_score_due() const {
  const std::optional<Scoring>& scoring = start_.task.scoring;
  if (!scoring || archive_.history().empty() || archive_.history().back().score) return false;
  const std::int64_t first =
      std::max<std::int64_t>(scoring->period, start_.model.cfg.net.integer("burn_in", 0));
  const std::int64_t since_first = trainer_.iterations() - first;
  return is_finished() || (since_first >= 0 && since_first % scoring->period == 0);
}

void Run::score_if_due() {
  if (!start_.task.scoring) return;
  const Scoring& scoring = *start_.task.scoring;
  if (!is_score_due() || observer_.wants_to_stop()) return;
  observer_.on_scoring();
  archive_.heed_stored_best(scoring);
  const std::optional<Score> score = scoring.measure(trainer_.parameters().span());
  if (!score || observer_.wants_to_stop()) return;
  const bool is_best = archive_.note_score(score->value);
  observer_.on_score(trainer_.iterations(), *score, is_best);
  std::vector<std::filesystem::path> due;
  if (is_best) due.push_back(archive_.names().best());
  // Again, so that a run with a higher max_batches goes on from a history that has this score.
  if (is_finished()) due.push_back(archive_.names().finished());
  save(due);
}

}  // namespace

Outcome run(const Settings& settings, const TaskMaker& maker, Observer& observer) {
  return Run(settings, maker, observer).to_end();
}

}  // namespace gloam::loop
