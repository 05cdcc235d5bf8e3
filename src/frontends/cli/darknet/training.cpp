// Darknet's train commands: `detector`, `classifier`, `rnn`, `yolo` and `coco train`.

#include <memory>
#include <optional>
#include <string>

#include "core/base/file.h"
#include "core/base/text.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/darknet/built_in_sets.h"
#include "frontends/cli/model_arguments.h"
#include "frontends/cli/project_arguments.h"
#include "frontends/cli/rank_arguments.h"
#include "frontends/cli/training_display.h"
#include "frontends/cli/video_run.h"
#include "train/training.h"

namespace gloam::cli {
namespace {

void print_how_to_try(const train::Outcome& outcome, bool detects) {
  const bool has_best = !outcome.best_weights.empty();
  print_note(
      fmt::format("To try {}, run: {}", has_best ? "those with the best score" : "them",
                  command_to_try(has_best ? outcome.best_weights : outcome.weights, detects)));
}

/// What the train commands share.
class TrainingArguments {
 public:
  /// Declares [DATA] CFG [WEIGHTS], -clear, --seed, --backup, -gpus, -dont_show and the run flags.
  /// Text has no DATA, and only the others have -show_imgs. Nor is there DATA with a built-in list
  /// of images.
  TrainingArguments(CommandLine& line, RankArguments& ranks, train::Kind kind,
                    std::string_view built_in_list = {});
  TrainingArguments(const TrainingArguments&) = delete;
  TrainingArguments& operator=(const TrainingArguments&) = delete;

  /// For the command's own flags.
  train::Settings& settings() { return settings_; }

  /// Call once the line is parsed. Trains, shows the progress, stops at Ctrl-C, and returns the
  /// exit status.
  int run();

 private:
  RankArguments& ranks_;
  std::string data_;
  std::string cfg_;
  std::string weights_;
  std::string backup_;
  bool shows_images_ = false;
  int chart_port_ = 0;
  std::optional<std::string> host_;
  train::Settings settings_;
};

TrainingArguments::TrainingArguments(CommandLine& line, RankArguments& ranks, train::Kind kind,
                                     std::string_view built_in_list)
    : ranks_(ranks) {
  settings_.kind = kind;
  const bool has_images = kind != train::Kind::text;
  if (!built_in_list.empty()) {
    settings_.data_overrides["train"] = built_in_list;
  } else if (has_images) {
    line.required("DATA", data_, "The .data file, which names the lists of images");
  }
  line.required("CFG", cfg_, "The network, with its batch, schedule and augmentation");
  line.optional("WEIGHTS", weights_,
                "A checkpoint to resume from, or another model's first layers");
  line.flag("clear", settings_.clear, "Start at iteration 1, however long WEIGHTS were trained");
  line.seed([this](std::uint64_t seed) { settings_.seed = seed; },
            "The same seed gives the same weights (default: the checkpoint's, or a random one)");
  line.path("backup", backup_,
            has_images ? "The folder for checkpoints (default: the .data file's, or backup)"
                       : "The folder for checkpoints (default: backup)");
  line.count(
      "save_weights",
      [this](int period) { settings_.data_overrides["saveweights"] = std::to_string(period); },
      "Keep a numbered checkpoint every N iterations, as `saveweights` in a .data file does", 1);
  if (has_images) {
    line.flag("show_imgs", shows_images_, "Save the first samples, as augmented, into samples/");
  }
  declare_dialect(line, settings_.dialect);
  declare_run_options(line, settings_.run);
  ranks.declare(line);
  line.ignored("dont_show", "Accepted for Darknet's sake; gloam opens no window");
  line.unheeded("chart", "the chart continues from the checkpoint's state file, in chart.png");
  declare_port(line, "mjpeg_port", chart_port_, "Serve the chart to browsers on this port");
  declare_host(line, host_);
  line.after_parsing([this, &line] {
    if (host_ && chart_port_ == 0) line.cannot_honour("--host", "it is for -mjpeg_port");
  });
}

int TrainingArguments::run() {
  settings_.group = &ranks_.share(settings_.run);
  settings_.host_ranks = ranks_.host_ranks();
  if (!data_.empty()) settings_.data = portable_path(data_);
  settings_.cfg = portable_path(cfg_);
  settings_.weights = portable_path(weights_);
  settings_.backup_folder = portable_path(backup_);
  settings_.chart_folder = ".";
  settings_.samples_folder = shows_images_ ? "samples" : "";

  const auto display = make_training_display(TrainingLines::darknet);
  settings_.on_warning = print_warning;
  survive_broken_outputs();
  std::unique_ptr<media::ImageFileStream> chart_stream;
  display->follow_chart = [&](const std::filesystem::path& folder) {
    if (chart_port_ > 0 && ranks_.ranks().leads()) {
      chart_stream.reset();  // frees the port
      chart_stream = serve_chart(folder / "chart.png", host_, chart_port_);
    }
  };
  display->follow_chart(settings_.chart_folder);
  const train::Outcome outcome = train::run(settings_, *display);

  display->print_summary();
  if (outcome.is_finished) {
    print_note("The weights are in " + outcome.weights.string());
    if (settings_.kind != train::Kind::text) {
      print_how_to_try(outcome, settings_.kind == train::Kind::detector);
    }
    return 0;
  }
  print_note(fmt::format("Stopped. To resume exactly, give {} as the weights{}",
                         outcome.weights.string(), settings_.clear ? ", without -clear" : ""));
  return status_after_stop();
}

int train_on(CommandLine& line, const BuiltInSet& set) {
  return RankArguments::run([&](RankArguments& ranks) {
    TrainingArguments arguments(line, ranks, train::Kind::detector, set.train_list);
    line.parse();
    arguments.settings().detector_command = set.command;
    arguments.settings().class_names = set.class_names();
    return arguments.run();
  });
}

}  // namespace

int detector_train(CommandLine& line) {
  return RankArguments::run([&](RankArguments& ranks) {
    TrainingArguments arguments(line, ranks, train::Kind::detector);
    train::Settings& settings = arguments.settings();
    line.flag("map", settings.measure_score, "Measure mAP now and then, and keep the best weights");
    line.count("mAP_epochs", settings.map_epochs,
               "Passes over the images between measurements, and at least 100 iterations", 1);
    line.fraction("thresh", settings.report_threshold, "For -map: the score above which to count");
    line.fraction("iou_thresh", settings.iou_threshold,
                  "For -map: the IoU that a true positive needs");
    line.parse();
    return arguments.run();
  });
}

int yolo_train(CommandLine& line) {
  return train_on(line, voc_set);
}

int coco_train(CommandLine& line) {
  return train_on(line, coco_set);
}

int classifier_train(CommandLine& line) {
  return RankArguments::run([&](RankArguments& ranks) {
    TrainingArguments arguments(line, ranks, train::Kind::classifier);
    line.flag("topk", arguments.settings().measure_score,
              "Measure the accuracy every two epochs, and keep the best weights");
    line.ignored("dontuse_opencv", "Accepted for Darknet's sake; gloam has one way to read images");
    line.parse();
    return arguments.run();
  });
}

int rnn_train(CommandLine& line) {
  return RankArguments::run([&](RankArguments& ranks) {
    TrainingArguments arguments(line, ranks, train::Kind::text);
    train::Settings& settings = arguments.settings();
    std::string training;
    std::string validation;
    line.path("file", training, "The text to learn from (default: data/shakespeare.txt)");
    line.path("valid", validation, "Another text, whose loss the chart then shows");
    line.flag("tokenized", settings.is_tokenized, "Texts are whole numbers, and not bytes");
    line.parse();

    if (training.empty()) {
      training = "data/shakespeare.txt";
      if (!is_present(training)) {
        throw UsageError(fmt::format(
            "give the text to learn from with -file; Darknet's default, {}, does not exist",
            training));
      }
    }
    settings.data = portable_path(training);
    settings.validation_text = portable_path(validation);
    return arguments.run();
  });
}

}  // namespace gloam::cli
