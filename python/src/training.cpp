// Training, through the same functions as the C++ library calls.

#include "gloam/training.h"

#include "binding.h"
#include "tools/finetune/finetune.h"
#include "train/training.h"

namespace gloam::python {
namespace {

using ProgressRow =
    std::tuple<std::int64_t, std::int64_t, float, float, float, std::optional<float>,
               std::optional<float>, std::optional<float>, std::string>;
using OnIteration = nb::typed<nb::callable, bool(ProgressRow)>;

ProgressRow to_row(const TrainingProgress& now) {
  return {now.iteration,    now.last_iteration, now.loss,
          now.average_loss, now.learning_rate,  now.validation_loss,
          now.score,        now.best_score,     now.score_caveat};
}

/// The callback must outlive it.
std::function<bool(const TrainingProgress&)> iteration_handler(
    const std::optional<OnIteration>& on_iteration) {
  return [&on_iteration](const TrainingProgress& now) {
    if (!on_iteration) return true;
    const WithGil held;
    return nb::cast<bool>((*on_iteration)(to_row(now)));
  };
}

/// It stops the run by throwing what Python's handler raises.
std::function<bool()> stop_at_signal() {
  return [check = SignalCheck()]() mutable {
    check();
    return false;
  };
}

double seconds_of(const std::string& time) {
  return blaming_arguments([&] { return finetune::seconds_in(time); });
}

train::Kind kind_of(const Path& cfg, Dialect dialect) {
  return blaming_arguments([&] { return train::kind_of_cfg(cfg, dialect); });
}

auto run_training(train::Kind kind, const Path& data, const Path& cfg, const Path& weights,
                  bool clear, std::optional<std::uint64_t> seed, bool measure_score, int map_epochs,
                  float iou_threshold, const Path& backup_folder, const Path& chart_folder,
                  const Path& validation_text, bool is_tokenized, Dialect dialect,
                  const RunOptions& run, const Warn& warn,
                  const std::optional<OnIteration>& on_iteration) {
  const WithoutGil released;
  const TrainOptions options{.weights = weights,
                             .clear = clear,
                             .seed = seed,
                             .measure_score = measure_score,
                             .backup_folder = backup_folder,
                             .chart_folder = chart_folder,
                             .dialect = dialect,
                             .run = run,
                             .on_warning = warning_handler(warn),
                             .on_iteration = iteration_handler(on_iteration),
                             .map_epochs = map_epochs,
                             .iou_threshold = iou_threshold,
                             .should_stop = stop_at_signal()};
  const TrainingResult result =
      kind == train::Kind::detector ? train_detector(data, cfg, options)
      : kind == train::Kind::classifier
          ? train_classifier(data, cfg, options)
          : train_text_model({data, validation_text, is_tokenized}, cfg, options);
  return std::tuple(result.weights, result.is_finished, result.seed, to_row(result.progress));
}

auto run_fine_tuning(const std::vector<Path>& data, const Path& model, const Path& output,
                     std::optional<double> seconds, std::optional<int> epochs,
                     std::optional<int> iterations, std::optional<int> batch,
                     const std::optional<std::tuple<int, int>>& size,
                     std::optional<std::uint64_t> seed, bool flip, const Path& names,
                     const std::string& layout, std::optional<float> valid_share,
                     const std::string& preprocessing, const RunOptions& run, const Warn& note,
                     const Warn& warn, bool progress_bar,
                     const std::optional<OnIteration>& on_iteration) {
  const WithoutGil released;
  {
    const WithoutFork unforked;
    validate::load_modules();
  }
  FineTuneOptions options{.model = model,
                          .output = output,
                          .epochs = epochs,
                          .iterations = iterations,
                          .batch = batch,
                          .seed = seed,
                          .flip = flip,
                          .names_file = names,
                          .layout = layout,
                          .valid_share = valid_share,
                          .onnx = {.preprocessing = preprocessing},
                          .run = run,
                          .on_warning = warning_handler(warn),
                          .on_note = warning_handler(note),
                          .on_progress = [check = SignalCheck()](auto, auto) mutable { check(); },
                          .progress_bar = progress_bar,
                          .on_iteration = iteration_handler(on_iteration),
                          .should_stop = stop_at_signal()};
  if (seconds) options.time.emplace(*seconds);
  if (size) std::tie(options.width, options.height) = *size;
  const FineTuneResult result = fine_tune(data, options);
  const std::optional<Path> report =
      result.report.empty() ? std::nullopt : std::optional(result.report);
  return std::tuple(
      result.weights, result.is_finished, result.seed, to_row(result.progress),
      std::tuple(result.project, result.batch, std::tuple(result.width, result.height), report,
                 result.map50, result.map50_95, result.top1));
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::enum_<train::Kind>(module, "Kind")
      .value("detector", train::Kind::detector)
      .value("classifier", train::Kind::classifier)
      .value("text", train::Kind::text);
  module.def("kind_of", kind_of, "cfg"_a, "dialect"_a);
  module.def("seconds_in", seconds_of, "time"_a);
  module.def("fine_tune", run_fine_tuning, "data"_a, "model"_a, "output"_a, "seconds"_a.none(),
             "epochs"_a.none(), "iterations"_a.none(), "batch"_a.none(), "size"_a.none(),
             "seed"_a.none(), "flip"_a, "names"_a, "layout"_a, "valid_share"_a.none(),
             "preprocessing"_a, "run"_a, "note"_a, "warn"_a, "progress_bar"_a,
             "on_iteration"_a.none());
  module.def("train", run_training, "kind"_a, "data"_a, "cfg"_a, "weights"_a, "clear"_a,
             "seed"_a.none(), "measure_score"_a, "map_epochs"_a, "iou_threshold"_a,
             "backup_folder"_a, "chart_folder"_a, "validation_text"_a, "is_tokenized"_a,
             "dialect"_a, "run"_a, "warn"_a, "on_iteration"_a.none());
}

}  // namespace gloam::python
