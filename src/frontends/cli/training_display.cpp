#include "frontends/cli/training_display.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

#include "train/evaluation.h"

namespace gloam::cli {
namespace {

/// Such as "42s", "3m07s" or "12h05m".
std::string format_duration(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

/// One line that is redrawn, for a terminal.
class TrainingBar final : public TrainingDisplay {
 public:
  ~TrainingBar() override { erase_progress(); }

  void on_update(const train::IterationResult& result) override {
    TrainingDisplay::on_update(result);
    record_ = result.record;
    best_score_ = result.best_score;
    constexpr double redraw_milliseconds = 100;
    if (!since_drawn_ || since_drawn_->milliseconds() >= redraw_milliseconds) draw();
  }

  void on_scoring() override { draw("scoring"); }

  void on_score(std::int64_t iteration, const train::Score& score, bool is_best) override {
    since_drawn_.reset();
    print_note(fmt::format("Iteration {}: {} is {:.2f}%{}{}", iteration, run().score_name,
                           100 * score.value, train::in_brackets(score.caveat),
                           is_best ? ", the best so far" : ""));
  }

 private:
  struct Field {
    std::string text;
    int priority;  ///< On a narrow terminal, the highest number is dropped first.
  };

  std::vector<Field> fields(std::string_view activity) const {
    const std::int64_t last = run().last_iteration;
    const bool is_text = run().kind == train::Kind::text;
    const double pace = samples_per_second();
    std::vector<Field> all{
        {fmt::format("{}{}", record_.iteration, last > 0 ? fmt::format("/{}", last) : ""), 0},
        {fmt::format("loss {:.4g}", record_.average_loss), 1},
        {fmt::format("rate {:.2g}", record_.rate), 5},
        {fmt::format("{:.{}f} {}/s", pace, pace < 10 ? 1 : 0, is_text ? "chars" : "img"), 4}};
    if (best_score_) {
      const bool is_map = run().kind == train::Kind::detector;
      all.push_back({fmt::format("best {}{:.1f}%", is_map ? "mAP " : "", 100 * *best_score_), 3});
    }
    if (!activity.empty()) {
      all.push_back({std::string(activity), 2});
    } else if (const std::optional<double> seconds = seconds_left()) {
      all.push_back({format_duration(*seconds) + " left", 2});
    }
    return all;
  }

  void draw(std::string_view activity = {}) {
    if (record_.iteration == 0) return;
    const int columns = progress_columns();
    std::string line;
    for (std::vector<Field> shown = fields(activity); !shown.empty();
         shown.erase(std::ranges::max_element(shown, {}, &Field::priority))) {
      line.clear();
      for (const Field& field : shown) line += (line.empty() ? "" : " ") + field.text;
      if (std::ssize(line) <= columns) break;
    }
    constexpr int longest_bar = 40;
    draw_progress(record_.iteration, run().last_iteration, longest_bar, std::move(line));
    since_drawn_.emplace();
  }

  train::Record record_;
  std::optional<float> best_score_;
  std::optional<Stopwatch> since_drawn_;
};

/// A log that cannot be written must not end a run; `flush_output` reports it at the end.
template <class... Args>
void log_to(std::FILE* stream, fmt::format_string<Args...> format, Args&&... args) {
  const std::string text = fmt::format(format, std::forward<Args>(args)...);
  if (stream == stdout) return print_result(text);
  std::fputs(text.c_str(), stream);
}

class BriefLog final : public TrainingDisplay {
 public:
  void on_iteration(const train::IterationResult& result) override {
    const train::Record& record = result.record;
    const std::int64_t last = run().last_iteration;
    const std::int64_t period = last > 0 ? divide_up<std::int64_t>(last, 20) : 100;
    if (record.iteration % period != 0 && !record.score) return;
    const std::string score =
        record.score ? fmt::format(", {} {:.3f}",
                                   run().kind == train::Kind::detector ? "mAP@0.5:0.95" : "top-1",
                                   *record.score)
                     : "";
    print_note(fmt::format("Iteration {} of {}: loss {:.4g}{}, {} left", record.iteration, last,
                           record.average_loss, score,
                           format_duration(seconds_left().value_or(0))));
  }
};

/// Darknet's lines, which scripts parse.
class TrainingLog final : public TrainingDisplay {
 public:
  void on_update(const train::IterationResult& result) override {
    TrainingDisplay::on_update(result);
    if (run().kind != train::Kind::text) {
      log_to(stdout, "Loaded: {:f} seconds\n", result.loading_seconds);
    }
    for (const train::HeadReport& head : result.heads) print_head(head);
    print_iteration(result);
  }

  void on_saving(const std::filesystem::path& weights) override {
    print_note("Saving weights to " + weights.string());
  }

  void on_score(std::int64_t /*iteration*/, const train::Score& score, bool is_best) override {
    const bool is_best_map = is_best && run().kind == train::Kind::detector;
    log_to(stdout, "{}{}", score.report, is_best_map ? "New best mAP!\n" : "");
  }

 private:
  bool is_pjreddie() const { return run().uses_pjreddie_formats; }

  void print_iteration(const train::IterationResult& result) const {
    const train::Record& record = result.record;
    const bool says_loss = run().kind == train::Kind::detector && !is_pjreddie();
    const std::string figures =
        fmt::format("{:f}, {:f} avg{}, {:f} rate, {:f} seconds", record.loss, record.average_loss,
                    says_loss ? " loss" : "", record.rate, result.training_seconds);
    const std::string hours =
        is_pjreddie() ? "" : fmt::format(", {:f} hours left", seconds_left().value_or(0) / 3600);
    const double epochs = static_cast<double>(result.seen) / run().epoch;
    switch (run().kind) {
      case train::Kind::detector:
        return log_to(stdout, "{}{}: {}, {} images{}\n", is_pjreddie() ? "" : "\n ",
                      record.iteration, figures, record.iteration * run().batch, hours);
      case train::Kind::classifier:
        return log_to(stdout, "{}, {:.3f}: {}, {} images{}\n", record.iteration, epochs, figures,
                      result.seen, hours);
      case train::Kind::text:
        return log_to(stderr, "{}: {}, {:f} epochs\n", record.iteration, figures, epochs);
    }
  }

  void print_head(const train::HeadReport& head) const {
    const train::HeadInfo& info = run().heads.at(head.layer);
    const train::HeadStatistics& found = head.statistics;
    const std::string means =
        fmt::format("Avg IOU: {:f}, Class: {:f}, Obj: {:f}, No Obj: {:f}", found.iou,
                    found.class_probability, found.objectness, found.any_objectness);
    if (info.type == "region") {
      return log_to(stdout, "Region {}, Avg Recall: {:f},  count: {}\n", means, found.recall_50,
                    found.positives);
    }
    if (info.type == "detection") return;
    if (is_pjreddie()) {
      return log_to(stdout, "Region {} {}, .5R: {:f}, .75R: {:f},  count: {}\n", head.layer, means,
                    found.recall_50, found.recall_75, found.positives);
    }
    const std::string& kind = info.iou_loss;
    const auto samples = static_cast<double>(run().batch) / run().subdivisions;
    log_to(stderr,
           "v3 ({} loss, Normalizer: (iou: {:.2f}, obj: {:.2f}, cls: {:.2f}) Region {} Avg (IOU: "
           "{:f}), count: {}, class_loss = {:f}, iou_loss = {:f}, total_loss = {:f} \n",
           kind == "mse" || kind == "giou" ? kind : "iou", info.iou_normalizer, info.obj_normalizer,
           info.cls_normalizer, head.layer, found.iou, found.positives, found.class_loss / samples,
           (found.total_loss - found.class_loss) / samples, found.total_loss / samples);
  }
};

}  // namespace

std::unique_ptr<TrainingDisplay> make_training_display(TrainingLines lines) {
  const char* const terminal = std::getenv("TERM");
  if (isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0 &&
      (!terminal || std::string_view(terminal) != "dumb")) {
    return std::make_unique<TrainingBar>();
  }
  if (lines == TrainingLines::brief) return std::make_unique<BriefLog>();
  return std::make_unique<TrainingLog>();
}

void survive_broken_outputs() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int status_after_stop() {
  // It may have been another rank that got the signal.
  return status_after(StopSignals::received() != 0 ? StopSignals::received() : SIGTERM);
}

void TrainingDisplay::on_start(const train::RunInfo& run) {
  run_ = run;
  // Until now there was nothing to save.
  signals_.emplace(
      "\nStopping after this iteration, to save it. Ctrl-C again quits at once.\n",
      run.ranks > 1 ? StopSignals::StalledOutput::abandon : StopSignals::StalledOutput::await);
  stopwatch_ = {};
  if (!run.state_file.empty()) {
    print_note(fmt::format("Resuming after iteration {}, with the state in {}", run.iterations_done,
                           run.state_file.string()));
  }
  print_note(fmt::format("Training with --seed {}", run.seed));
  if (run.ranks > 1) {
    print_note(fmt::format("{} ranks share the {} subdivisions", run.ranks, run.subdivisions));
  }
}

void TrainingDisplay::on_update(const train::IterationResult& result) {
  constexpr std::int64_t remembered = 50;
  ++iterations_;
  loading_seconds_ += result.loading_seconds;
  const double seconds = result.loading_seconds + result.training_seconds;
  recent_step_seconds_ += (seconds - recent_step_seconds_) / std::min(iterations_, remembered);
}

double TrainingDisplay::samples_per_second() const {
  return run_.batch / std::max(recent_step_seconds_, 1e-9);
}

std::optional<double> TrainingDisplay::seconds_left() const {
  if (run_.last_iteration == 0 || iterations_ == 0) return std::nullopt;
  // By the whole run so far, which includes its scoring and its changes of size.
  const std::int64_t left = run_.last_iteration - run_.iterations_done - iterations_;
  return stopwatch_.seconds() / iterations_ * left;
}

void TrainingDisplay::print_summary() const {
  if (run_.epoch == 0) return;  // it never began
  const double seconds = stopwatch_.seconds();
  print_note(fmt::format("Trained {} iterations in {}, of which {:.1f}% was waiting for data",
                         iterations_, format_duration(seconds), 100 * loading_seconds_ / seconds));
}

}  // namespace gloam::cli
