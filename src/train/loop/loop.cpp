#include "train/loop/loop.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <new>
#include <stop_token>
#include <thread>
#include <utility>

#include "core/base/file.h"
#include "train/checkpoint/checkpoint.h"
#include "train/checkpoint/run_folders.h"
#include "train/checkpoint/store.h"
#include "train/data/image_cache.h"
#include "train/loop/chart.h"
#include "train/trainer/mini_batch_pass.h"

namespace gloam::loop {
namespace {

using checkpoint::Snapshot;

/// Images of samples are saved from the start of a run, until there are this many.
constexpr std::int64_t shown_samples = 64;

/// A thread that polls a condition, and runs the action once, a moment after it becomes true.
/// Destroying the thread cancels that, or waits for an action that has begun.
std::jthread run_when(std::function<bool()> condition, std::function<void()> action) {
  return std::jthread(
      [condition = std::move(condition), action = std::move(action)](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds moment{50};
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        const auto is_stopped_within_a_moment = [&] {
          return never.wait_for(lock, stop, moment, [&] { return stop.stop_requested(); });
        };
        do {
          if (is_stopped_within_a_moment()) return;
        } while (!condition());
        if (!is_stopped_within_a_moment()) action();
      });
}

checkpoint::CheckpointNames checkpoint_names(const RunInputs& inputs, Kind kind) {
  return {inputs.backup_folder / checkpoint::base_name(inputs.cfg_name),
          {kind, checkpoint::uses_pjreddie_formats(inputs.model), inputs.last_iteration,
           inputs.batching.batch(), inputs.task.training->epoch()},
          inputs.data};
}

/// Rank 0's side of a run: it trains, validates, scores and saves, each when it is due.
class TrainingLoop {
 public:
  TrainingLoop(const Settings& settings, const TaskMaker& maker, Observer& observer);

  train::Outcome run();

 private:
  ChartSubject chart_subject() const;
  void iterate_to_end();
  IterationResult train_once(Worker& worker);
  std::jthread save_if_interrupted();
  void save_snapshot_now();
  std::optional<float> validate_if_due();
  void save_if_due();
  bool is_score_due() const;
  void score_if_due();
  void save(std::span<const std::filesystem::path> paths);
  void take_snapshot_if_cheap();
  std::string roll_back();
  std::string save_after_error();
  void report_damage();
  void finish_reports();

  bool should_stop() const { return observer_.should_stop() || coordinator_.should_stop(); }
  bool is_finished() const {
    return inputs_.last_iteration > 0 && trainer_.iterations() == inputs_.last_iteration;
  }

  const Settings& settings_;
  Observer& observer_;
  Diagnostics warnings_;
  RunInputs inputs_;
  RunResources resources_;
  train::Trainer& trainer_;
  checkpoint::Store checkpoints_;
  checkpoint::RunFolders folders_;
  ChartWriter charts_;
  Coordinator coordinator_;
  /// During an iteration the trainer cannot be saved, so a recent copy is kept.
  bool is_between_iterations_ = true;
  std::optional<Snapshot> snapshot_;
  std::chrono::steady_clock::time_point next_snapshot_;
};

TrainingLoop::TrainingLoop(const Settings& settings, const TaskMaker& maker, Observer& observer)
    : settings_(settings),
      observer_(observer),
      warnings_(settings.on_warning),
      inputs_(settings, maker, observer, warnings_),
      resources_(allocate_resources(inputs_, settings.run)),
      trainer_(*resources_.trainer),
      checkpoints_(inputs_, checkpoint_names(inputs_, maker.kind), inputs_.task.fingerprint,
                   inputs_.task.scoring, observer, warnings_),
      folders_(checkpoint::prepare_folders(inputs_, settings, checkpoints_.names(), observer,
                                           warnings_)),
      charts_(folders_.chart, chart_subject(), std::move(folders_.history), warnings_),
      coordinator_(*settings.group, resources_) {
  if (settings.on_folders_ready) settings.on_folders_ready();
  begin_run(inputs_, resources_, settings, maker.kind, observer, warnings_);
}

ChartSubject TrainingLoop::chart_subject() const {
  const Scoring scoring = inputs_.task.scoring.value_or(Scoring());
  return {checkpoint::base_name(settings_.cfg), inputs_.last_iteration, scoring.name,
          scoring.caveat, checkpoints_.best_score()};
}

train::Outcome TrainingLoop::run() {
  std::filesystem::path last;
  try {
    iterate_to_end();
    last = is_finished() ? checkpoints_.names().finished() : checkpoints_.names().stopped();
    if (!is_finished() || !is_present(checkpoints_.place_of(last))) save({{last}});
  } catch (const train::Diverged& error) {
    throw with_suffix(error, '\n' + roll_back());
  } catch (const distributed::Failure& error) {
    throw with_suffix(error, '\n' + (is_divergence(error) ? roll_back() : save_after_error()));
  } catch (const Error& error) {
    throw with_suffix(error, '\n' + save_after_error());
  } catch (const std::bad_alloc&) {
    fail("out of memory; raise subdivisions, or use fewer threads\n{}", save_after_error());
  } catch (const std::exception&) {
    save_after_error();
    throw;
  }
  checkpoints_.drop_previous();
  finish_reports();
  coordinator_.dismiss();
  const std::filesystem::path best = checkpoints_.place_of(checkpoints_.names().best());
  return {checkpoints_.place_of(last), is_finished(), is_present(best) ? best : ""};
}

std::string TrainingLoop::roll_back() {
  std::string advice = checkpoints_.roll_back();
  finish_reports();
  return advice;
}

/// Saves what can be saved after an error, and says in a line what that is.
std::string TrainingLoop::save_after_error() {
  for (data::ImageCache* const cache : image_caches(inputs_.task)) cache->set_budget(0);
  std::string_view failure;
  try {
    const bool is_lost = !checkpoints_.latest().empty() && !is_present(checkpoints_.latest());
    if (is_between_iterations_ &&
        (is_lost || trainer_.iterations() > checkpoints_.latest_iteration())) {
      save({{checkpoints_.names().stopped()}});
    } else if (snapshot_) {
      checkpoints_.save(std::move(*snapshot_), {{checkpoints_.names().stopped()}});
    }
  } catch (const std::exception&) {
    failure = "; the iterations since could not be saved";
  }
  checkpoints_.drop_previous();
  finish_reports();
  if (checkpoints_.latest().empty()) return "no checkpoint has been saved";
  if (!is_present(checkpoints_.latest())) {
    return fmt::format("no checkpoint is left: {} is gone", checkpoints_.latest().string());
  }
  return fmt::format("the last good checkpoint is {}, from iteration {}{}",
                     checkpoints_.latest().string(), checkpoints_.latest_iteration(), failure);
}

void TrainingLoop::report_damage() {
  for (data::ImageCache* const cache : image_caches(inputs_.task)) cache->report_damage(warnings_);
  coordinator_.pass_on_warnings(warnings_);
}

void TrainingLoop::finish_reports() {
  if (!checkpoints_.history().empty()) charts_.note(checkpoints_.history().back());
  charts_.write();
  report_damage();
  warnings_.summarize();
  for (const data::ImageCache* const cache : image_caches(inputs_.task)) {
    cache->summarize_damage(warnings_);
  }
}

void TrainingLoop::save(std::span<const std::filesystem::path> paths) {
  if (paths.empty()) return;
  snapshot_.reset();
  charts_.write_rows();  // the state file will have only a sample of them
  checkpoints_.save(Snapshot(trainer_), paths);
}

/// As often as takes half a percent of the time.
void TrainingLoop::take_snapshot_if_cheap() {
  constexpr int pause_per_copy = 200;
  const auto began = std::chrono::steady_clock::now();
  if (began < next_snapshot_ || checkpoints_.latest_iteration() == trainer_.iterations()) return;
  snapshot_.emplace(trainer_);
  next_snapshot_ = began + pause_per_copy * (std::chrono::steady_clock::now() - began);
}

void TrainingLoop::iterate_to_end() {
  Worker worker(inputs_, resources_, *settings_.group);
  // A checkpoint comes before each scoring, so a resumed run may still have to score.
  score_if_due();
  if (!checkpoints_.history().empty()) charts_.note(checkpoints_.history().back());
  while (!is_finished() && !should_stop()) {
    IterationResult result = train_once(worker);
    checkpoints_.record_loss(result.record.loss);
    checkpoints_.history().push_back(result.record);
    is_between_iterations_ = true;
    result.record.validation_loss = validate_if_due();
    checkpoints_.history().back() = result.record;
    report_damage();
    observer_.on_update(result);
    save_if_due();
    score_if_due();
    result.record = checkpoints_.history().back();
    result.best_score = checkpoints_.best_score();
    charts_.note(result.record);
    observer_.on_iteration(result);
    if (!is_finished()) charts_.write_if_due();
    take_snapshot_if_cheap();
  }
}

IterationResult TrainingLoop::train_once(Worker& worker) {
  const std::int64_t iteration = trainer_.iterations() + 1;
  const auto on_batch = [&](const data::MiniBatch& batch, int subdivision) {
    if (!folders_.samples.empty() && trainer_.seen() - inputs_.model.seen < shown_samples) {
      checkpoint::save_samples(folders_.samples, batch, iteration, subdivision,
                               inputs_.task.class_names);
    }
    is_between_iterations_ = false;
  };
  std::jthread saver = save_if_interrupted();
  IterationResult result = coordinator_.train([&] { return worker.train(on_batch); });
  saver = {};
  const float loss = result.record.loss;
  const float before =
      checkpoints_.history().empty() ? loss : checkpoints_.history().back().average_loss;
  result.record.average_loss = static_cast<float>(0.9 * before + 0.1 * loss);
  result.best_score = checkpoints_.best_score();
  return result;
}

/// mpirun kills its ranks a second after it tells them to stop, and it does both when one has died.
/// So in a group the snapshot is saved while an iteration that is slow to end is still running.
std::jthread TrainingLoop::save_if_interrupted() {
  if (settings_.group->size() == 1 || !snapshot_) return {};
  return run_when([this] { return observer_.should_stop(); }, [this] { save_snapshot_now(); });
}

void TrainingLoop::save_snapshot_now() {
  std::vector<Record> history = checkpoints_.history();
  try {
    if (auto snapshot = std::exchange(snapshot_, {})) {
      checkpoints_.save(std::move(*snapshot), {{checkpoints_.names().stopped()}});
    }
  } catch (const std::exception& error) {
    warnings_.warn({}, "cannot save before this iteration ends: {}", error.what());
  }
  checkpoints_.history() = std::move(history);
}

/// About ten times in a run, on at most a tenth as many samples as were trained on meanwhile. A
/// forward pass is a third of a training step, so that costs about 3%.
std::optional<float> TrainingLoop::validate_if_due() {
  constexpr std::int64_t longest_period = 500;
  const std::int64_t period =
      inputs_.last_iteration == 0
          ? longest_period
          : std::clamp<std::int64_t>(inputs_.last_iteration / 10, 10, longest_period);
  const data::Source* const source = inputs_.task.validation.get();
  if (!source || (trainer_.iterations() % period != 0 && !is_finished())) return std::nullopt;
  const std::int64_t mini_batches =
      std::min(period * inputs_.batching.subdivisions / 10,
               divide_up(source->epoch(), inputs_.batching.mini_batch()));
  if (settings_.group->size() > 1) snapshot_.emplace(trainer_);
  const std::jthread saver = save_if_interrupted();
  return coordinator_.validation_loss(*source, static_cast<int>(mini_batches));
}

/// The rolling checkpoint comes last, so that a run which resumes from it has missed none.
void TrainingLoop::save_if_due() {
  const checkpoint::CheckpointNames& names = checkpoints_.names();
  const std::int64_t iteration = trainer_.iterations();
  std::vector<std::filesystem::path> due;
  if (is_finished()) due.push_back(names.finished());
  if (auto numbered = names.numbered(iteration)) due.push_back(std::move(*numbered));
  if (names.is_rolling_due(iteration) || is_score_due()) due.push_back(names.rolling());
  save(due);
}

bool TrainingLoop::is_score_due() const {
  const std::optional<Scoring>& scoring = inputs_.task.scoring;
  if (!scoring || checkpoints_.history().empty() || checkpoints_.history().back().score) {
    return false;
  }
  const std::int64_t first =
      std::max<std::int64_t>(scoring->period, inputs_.model.cfg.net.integer("burn_in", 0));
  const std::int64_t since_first = trainer_.iterations() - first;
  return is_finished() || (since_first >= 0 && since_first % scoring->period == 0);
}

void TrainingLoop::score_if_due() {
  if (!inputs_.task.scoring) return;
  const Scoring& scoring = *inputs_.task.scoring;
  if (!is_score_due() || should_stop()) return;
  observer_.on_scoring();
  Scoring shared = scoring;
  shared.measure = [&](std::span<const float> stored) {
    return coordinator_.score(scoring, warnings_, stored);
  };
  checkpoints_.adopt_stored_best(shared);
  const std::optional<Score> score = coordinator_.score(scoring, warnings_);
  if (!score || should_stop()) return;
  const bool is_best = checkpoints_.record_score(*score);
  charts_.note(*score, trainer_.iterations(), checkpoints_.best_score());
  observer_.on_score(trainer_.iterations(), *score, is_best);
  std::vector<std::filesystem::path> due;
  if (is_best) due.push_back(checkpoints_.names().best());
  // Again, so that a run with a higher max_batches resumes from a history that has this score.
  if (is_finished()) due.push_back(checkpoints_.names().finished());
  save(due);
}

}  // namespace

train::Outcome run(const Settings& settings, const TaskMaker& maker, Observer& observer) {
  if (settings.group->leads()) return TrainingLoop(settings, maker, observer).run();
  follow(settings, maker, observer);
  return {};
}

}  // namespace gloam::loop
