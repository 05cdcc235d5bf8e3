#include "gloam/training.h"

#include <utility>

#include "core/base/file.h"
#include "tools/finetune/finetune.h"
#include "train/training.h"

namespace gloam {
namespace {

/// Calls the options' callbacks, and fills in the result.
class CallbackObserver final : public train::Observer {
 public:
  CallbackObserver(const TrainOptions& options, TrainingResult& result)
      : options_(options), result_(result) {}

  void on_note(const std::string& note) override {
    if (options_.on_warning) options_.on_warning(note);
  }

  void on_score(std::int64_t /*iteration*/, const train::Score& score, bool /*is_best*/) override {
    score_caveat_ = score.caveat;
  }

  void on_start(const train::RunInfo& run) override {
    result_.seed = run.seed;
    result_.progress.last_iteration = run.last_iteration;
  }

  void on_iteration(const train::IterationResult& iteration) override {
    const train::Record& record = iteration.record;
    result_.progress = {.iteration = record.iteration,
                        .last_iteration = result_.progress.last_iteration,
                        .loss = record.loss,
                        .average_loss = record.average_loss,
                        .learning_rate = record.rate,
                        .validation_loss = record.validation_loss,
                        .score = record.score,
                        .best_score = iteration.best_score,
                        .score_caveat = record.score ? score_caveat_ : ""};
    if (options_.on_iteration && !options_.on_iteration(result_.progress)) is_stopped_ = true;
  }

  bool should_stop() const override {
    if (options_.should_stop && options_.should_stop()) is_stopped_ = true;
    return is_stopped_;
  }

 private:
  const TrainOptions& options_;
  TrainingResult& result_;
  std::string score_caveat_;
  /// The run asks several times as it ends, so one yes must last.
  mutable bool is_stopped_ = false;
};

train::Settings training_settings(std::optional<train::Kind> kind,
                                  const std::filesystem::path& data,
                                  const std::filesystem::path& cfg, const TrainOptions& options) {
  return {.kind = kind,
          .data = portable_path(data.native()),
          .cfg = portable_path(cfg.native()),
          .weights = portable_path(options.weights.native()),
          .clear = options.clear,
          .seed = options.seed,
          .measure_score = options.measure_score,
          .map_epochs = options.map_epochs,
          .iou_threshold = options.iou_threshold,
          .backup_folder = portable_path(options.backup_folder.native()),
          .chart_folder = options.chart_folder,
          .dialect = options.dialect,
          .run = options.run,
          .on_warning = options.on_warning};
}

finetune::Request fine_tuning_request(const std::vector<std::filesystem::path>& data,
                                      const FineTuneOptions& options) {
  if (options.width.has_value() != options.height.has_value()) {
    fail("give both the width and the height, or neither");
  }
  finetune::Request request{.model = options.model,
                            .output = portable_path(options.output.native()),
                            .wishes = {.epochs = options.epochs,
                                       .iterations = options.iterations,
                                       .batch = options.batch,
                                       .seed = options.seed},
                            .flips = options.flip,
                            .names = portable_path(options.names_file.native()),
                            .format = project::format_named(options.layout),
                            .valid_share = options.valid_share,
                            .onnx = options.onnx,
                            .run = options.run,
                            .fetch = {.progress_bar = options.progress_bar,
                                      .on_progress = options.on_progress,
                                      .on_note = options.on_note,
                                      .on_warning = options.on_warning},
                            .on_warning = options.on_warning};
  for (const std::filesystem::path& path : data) {
    request.data.push_back(portable_path(path.native()));
  }
  if (options.time) request.wishes.seconds = options.time->count();
  if (options.width && options.height) request.wishes.size = {*options.width, *options.height};
  return request;
}

TrainingResult run_training(train::Settings settings, const TrainOptions& options) {
  TrainingResult result;
  CallbackObserver observer(options, result);
  const train::Outcome outcome = train::run(std::move(settings), observer);
  result.weights = outcome.weights;
  result.is_finished = outcome.is_finished;
  return result;
}

}  // namespace

FineTuneResult fine_tune(const std::vector<std::filesystem::path>& data,
                         const FineTuneOptions& options) {
  FineTuneResult result;
  const TrainOptions callbacks{.on_warning = options.on_warning,
                               .on_iteration = options.on_iteration,
                               .should_stop = options.should_stop};
  CallbackObserver observer(callbacks, result);
  const finetune::Result done = finetune::run(fine_tuning_request(data, options), observer);
  result.weights = done.outcome.weights;
  result.is_finished = done.outcome.is_finished;
  if (result.is_finished) {
    result.progress.iteration = result.progress.last_iteration = done.plan.iterations;
  }
  result.project = done.project;
  result.iterations = done.plan.iterations;
  result.batch = done.plan.batch;
  result.width = done.plan.size.width;
  result.height = done.plan.size.height;
  result.report = done.report;
  if (const auto* const score = std::get_if<validate::DetectorResult>(&done.score)) {
    result.map50 = score->evaluation.map50;
    result.map50_95 = score->evaluation.map50_95;
  } else if (const auto* const accuracy = std::get_if<validate::ClassifierResult>(&done.score)) {
    result.top1 = accuracy->evaluation.top1;
  }
  return result;
}

TrainingResult train_model(const std::filesystem::path& data, const std::filesystem::path& cfg,
                           const TrainOptions& options) {
  return run_training(training_settings(std::nullopt, data, cfg, options), options);
}

TrainingResult train_detector(const std::filesystem::path& data, const std::filesystem::path& cfg,
                              const TrainOptions& options) {
  return run_training(training_settings(train::Kind::detector, data, cfg, options), options);
}

TrainingResult train_classifier(const std::filesystem::path& data, const std::filesystem::path& cfg,
                                const TrainOptions& options) {
  return run_training(training_settings(train::Kind::classifier, data, cfg, options), options);
}

TrainingResult train_text_model(const TrainingText& text, const std::filesystem::path& cfg,
                                const TrainOptions& options) {
  train::Settings settings = training_settings(train::Kind::text, text.file, cfg, options);
  settings.validation_text = portable_path(text.validation_file.native());
  settings.is_tokenized = text.is_tokenized;
  return run_training(std::move(settings), options);
}

}  // namespace gloam
