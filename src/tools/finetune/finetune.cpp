#include "tools/finetune/finetune.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/base/file.h"
#include "core/base/output.h"
#include "core/base/system.h"
#include "core/runtime/settings.h"
#include "engine/loader.h"
#include "tools/finetune/datasets.h"
#include "tools/finetune/planning.h"
#include "tools/finetune/recipe.h"
#include "tools/finetune/setup.h"
#include "tools/report/report.h"
#include "train/checkpoint/checkpoint.h"
#include "train/distributed/group.h"

namespace gloam::finetune {
namespace {

void check_request(const Request& request) {
  const Wishes& wishes = request.wishes;
  if (request.data.empty()) fail("give a folder of labelled images to train on");
  if (wishes.seconds.has_value() + wishes.epochs.has_value() + wishes.iterations.has_value() > 1) {
    fail("time, epochs and iterations each say how long to train; give only one of them");
  }
  if (wishes.seconds && (*wishes.seconds <= 0 || !std::isfinite(*wishes.seconds))) {
    fail("the time to train for is {} seconds, but must be above 0", *wishes.seconds);
  }
  for (const std::optional<int>& count : {wishes.epochs, wishes.iterations, wishes.batch}) {
    if (count.value_or(1) < 1 || count > limits::cfg_integer) {
      fail("epochs, iterations and batch must each be from 1 to {}", limits::cfg_integer);
    }
  }
  if (wishes.batch == 1) {
    fail("a batch norm cannot learn from one image; give a batch of 2 or more");
  }
  project::check_valid_share(request.valid_share);
}

/// Without the seed, which has no part in a plan.
std::string text_of(const Wishes& wishes) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view key, const auto& value) {
    if (value) parts.push_back(fmt::format("{}={}", key, *value));
  };
  add("seconds", wishes.seconds);
  add("epochs", wishes.epochs);
  add("iterations", wishes.iterations);
  add("batch", wishes.batch);
  if (const std::optional<Size>& size = wishes.size) {
    parts.push_back(fmt::format("size={}x{}", size->width, size->height));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

/// What every rank needs to know to train.
struct Start {
  std::string folder;
  std::string weights;
  std::int64_t score_period = 0;
  std::uint64_t seed = 0;
  bool is_new = false;
  bool is_finished = false;
};

train::Settings settings_for(const darknet::TrainingProject& project, const Request& request) {
  const darknet::Section data = data_of(project);
  train::Settings settings{.data = project.data,
                           .cfg = project.cfg,
                           .weights = project.backbone,
                           .measure_score = data.find("valid") != nullptr,
                           .scores_as_coco = true,
                           .is_cfg_rewritten = true,
                           .chart_folder = project.folder,
                           .run = request.run,
                           .on_warning = request.on_warning,
                           .group = request.group,
                           .host_ranks = request.host_ranks};
  const darknet::Option* const backup = data.find("backup");
  settings.backup_folder = project.folder / plain_path(backup ? backup->value : "backup");
  return settings;
}

/// Rank 0's work before the first iteration. A new plan is in the cfg from the start, but counts
/// only once the run has begun, and so has moved any earlier run aside.
class Preparation {
 public:
  Preparation(const Request& request, Diagnostics& warnings)
      : request_(request),
        project_(set_up_project(request, warnings)),
        note_(RunNote::of(project_)),
        cfg_(darknet::read_cfg_text(project_.cfg)) {
    if (!lock_.try_lock(project_.folder / darknet::project_marker)) {
      fail("another run is training {}; wait for it, or stop it", project_.folder.string());
    }
  }
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;

  Start prepare(const Stopwatch& since_start) {
    Diagnostics said_by_the_run;
    const darknet::Model model = load_structure(darknet::parse_cfg(cfg_, said_by_the_run),
                                                Dialect::automatic, said_by_the_run);
    const project::Dataset set =
        read_project(project_, runtime::thread_count(request_.run.threads), said_by_the_run);
    is_detector_ = !model.network.heads.empty();
    plan_ = plan_in(model.cfg.net);
    plan_.training_images = set.count(project::Subset::train);

    const Wishes& wishes = request_.wishes;
    const Planner planner(model, set, wishes, request_.group ? request_.group->size() : 1,
                          has_recipe());
    const bool keeps_plan =
        note_.wishes && (text_of(wishes).empty() || text_of(wishes) == note_.wishes ||
                         (!wishes.seconds && planner.first_plan().flags() == plan_.flags()));
    Start start{.folder = project_.folder,
                .weights = project_.backbone,
                .seed = wishes.seed.value_or(keeps_plan ? note_.seed : 0),
                .is_new = true};
    if (keeps_plan && start.seed == note_.seed) {
      resume(model, start);
    } else {
      if (!keeps_plan) plan_ = choose_plan(planner, model, since_start);
      draft_ = {note_.source, keeps_plan ? note_.wishes : text_of(wishes), start.seed};
      write_file(RunNote::path_in(project_), RunNote{note_.source}.text());
      write_file(project_.cfg, with_plan(cfg_, plan_, has_recipe()));
    }
    if (start.is_new && request_.on_plan) request_.on_plan(plan_);
    start.score_period = Planner::score_period(plan_, set.count(project::Subset::valid));
    return start;
  }

  void commit() {
    if (const auto note = std::exchange(draft_, {})) {
      write_file(RunNote::path_in(project_), note->text());
    }
  }

  /// Puts the cfg back, unless the run has begun.
  void roll_back() {
    if (!std::exchange(draft_, {})) return;
    write_file(project_.cfg, fmt::format("{}\n", fmt::join(cfg_.lines, "\n")));
    write_file(RunNote::path_in(project_), note_.text());
  }

  Result result() const {
    return {.project = project_.folder, .plan = plan_, .is_detector = is_detector_};
  }

 private:
  void resume(const darknet::Model& model, Start& start) const {
    const fs::path backup = settings_for(project_, request_).backup_folder;
    const std::string run = checkpoint::base_name(project_.cfg);
    std::uint64_t most_seen = 0;
    for (const char* ending : {"_final.weights", "_last.weights"}) {
      const fs::path weights = backup / (run + ending);
      const std::uint64_t seen =
          is_present(weights) ? darknet::WeightsFile(weights).seen(model.network) : 0;
      if (seen <= most_seen) continue;
      most_seen = seen;
      start.weights = weights;
      start.is_new = false;
      start.is_finished =
          plan_.iterations > 0 && std::cmp_greater_equal(seen / plan_.batch, plan_.iterations);
    }
  }

  bool has_recipe() const { return !note_.source.empty(); }

  Plan choose_plan(const Planner& planner, const darknet::Model& model,
                   const Stopwatch& since_start) const {
    const Plan first = planner.first_plan();
    // It throws for a size that the network cannot take.
    model.network_for(model.input_of_size(first.size.width, first.size.height));
    if (!request_.wishes.seconds) return first;
    const double seconds = *request_.wishes.seconds;
    return planner.timed_plan(
        [&] { return seconds - since_start.seconds(); },
        [&](const Plan& trial) { return pace_of(trial, std::min(seconds / 100, 10.0)); });
  }

  /// On a cfg of its own, so that an interruption leaves the project's run as it was.
  train::Pace pace_of(const Plan& trial, double seconds) const {
    train::Settings settings = settings_for(project_, request_);
    settings.cfg = project_.folder / ".trial.cfg";
    const auto remove = [](const fs::path* file) {
      std::error_code absent;
      fs::remove(*file, absent);
    };
    const std::unique_ptr<const fs::path, decltype(remove)> removal(&settings.cfg);
    write_file(settings.cfg, with_plan(cfg_, trial, has_recipe()));
    return train::measure_pace(settings, seconds);
  }

  const Request& request_;
  darknet::TrainingProject project_;
  RunNote note_;
  TextFile cfg_;
  PathLock lock_;
  Plan plan_;
  bool is_detector_ = false;
  /// The note of a run that has not begun yet.
  std::optional<RunNote> draft_;
};

train::Outcome train_from(const Start& start, const Request& request, train::Observer& observer,
                          const std::function<void()>& on_begun) {
  const std::optional<darknet::TrainingProject> project = project_in(start.folder);
  if (!project) {
    fail("cannot see the project {}; with --output, name a folder that all ranks share",
         start.folder);
  }
  train::Settings settings = settings_for(*project, request);
  if (start.is_finished) {
    const fs::path best =
        settings.backup_folder / (checkpoint::base_name(project->cfg) + "_best.weights");
    return {start.weights, true, is_present(best) ? best : ""};
  }
  settings.weights = start.weights;
  settings.clear = start.is_new;
  if (start.is_new) settings.seed = start.seed;
  settings.score_period = start.score_period;
  settings.on_folders_ready = on_begun;
  return train::run(std::move(settings), observer);
}

void score_and_report(const Request& request, Result& result) {
  const std::optional<darknet::TrainingProject> project = project_in(result.project);
  if (!project || !data_of(*project).find("valid")) return;
  const train::Outcome& outcome = result.outcome;
  const fs::path weights = outcome.best_weights.empty() ? outcome.weights : outcome.best_weights;
  engine::Session session(engine::load_model(engine::find_model(weights)), request.run);
  validate::Request scoring{.data = result.project};
  if (result.is_detector) scoring.options.protocol = EvaluationProtocol::coco;
  result.report = report::prepare(result.project / "report");
  if (result.is_detector) {
    const auto& score =
        result.score.emplace<validate::DetectorResult>(validate::score_detector(session, scoring));
    report::write(result.report, weights.filename(), score.details, request.on_warning);
  } else {
    const auto& score = result.score.emplace<validate::ClassifierResult>(
        validate::score_classifier(session, scoring));
    report::write(result.report, weights.filename(), result.project, score, request.on_warning);
  }
}

}  // namespace

Result run(const Request& request, train::Observer& observer) {
  const Stopwatch since_start;
  check_request(request);
  distributed::Group& group = request.group ? *request.group : distributed::Group::alone();
  if (!group.leads()) {
    distributed::Message told = group.broadcast();
    const Start start{told.take<std::string>(),  told.take<std::string>(),
                      told.take<std::int64_t>(), told.take<std::uint64_t>(),
                      told.take<bool>(),         told.take<bool>()};
    train_from(start, request, observer, {});
    return {};
  }

  Diagnostics warnings(request.on_warning);
  std::optional<Preparation> preparation;
  train::Outcome outcome;
  try {
    preparation.emplace(request, warnings);
    warnings.summarize();
    const Start start = preparation->prepare(since_start);
    group.broadcast(distributed::Message::of(start.folder, start.weights, start.score_period,
                                             start.seed, start.is_new, start.is_finished));
    if (start.is_finished) {
      observer.on_note(
          start.folder +
          " has been trained already; to train it anew, give another --time or --epochs");
    }
    outcome = train_from(start, request, observer, [&] { preparation->commit(); });
  } catch (...) {
    warnings.summarize();
    if (preparation) preparation->roll_back();
    throw;
  }
  Result result = preparation->result();
  result.outcome = outcome;
  if (outcome.is_finished) score_and_report(request, result);
  return result;
}

}  // namespace gloam::finetune
