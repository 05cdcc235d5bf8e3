#include "core/base/file.h"
#include "core/base/text.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/model_arguments.h"
#include "frontends/cli/project_arguments.h"
#include "frontends/cli/rank_arguments.h"
#include "frontends/cli/training_display.h"
#include "tools/finetune/finetune.h"

namespace gloam::cli {
namespace {

finetune::Request parse_train(CommandLine& line, std::vector<int>& gpus) {
  finetune::Request request;
  finetune::Wishes& wishes = request.wishes;
  std::vector<std::string> folders;
  std::string model;
  std::optional<std::string> time;
  bool keeps_sides = false;
  line.remaining("FOLDER", folders,
                 "Labelled images, their data.yaml, or a project. Several train together");
  line.path("model,from", model,
            "The model to start from: a name from `gloam models`, an ONNX file, weights, or a "
            "trained project (default: yolox-nano, or tiny-darknet to classify)");
  line.text("time", time, "How long the command may take, such as 90s, 5m or 2h");
  line.count(
      "epochs", [&](int count) { wishes.epochs = count; },
      "Passes over the images, in place of --time (default: 10 to 40, and more for a tiny set)", 1);
  line.count(
      "iterations", [&](int count) { wishes.iterations = count; },
      "Batches to train on, in place of --time", 1);
  line.count(
      "batch", [&](int count) { wishes.batch = count; }, "Images in each iteration (default: 8)",
      1);
  line.size("size,imgsz", wishes.size,
            "The network's input, such as 416x416 (default: to suit the time and the objects)");
  line.flag("no_flip", keeps_sides,
            "Never mirror an image, as where left and right tell classes apart");
  ProjectArguments project(line);
  line.seed([&](std::uint64_t seed) { wishes.seed = seed; },
            "For the order and the augmentation of the images (default: 0)");
  declare_onnx_options(line, request.onnx);
  declare_run_options(line, request.run);
  RankArguments::declare(line, gpus);
  line.parse();

  line.refuse_beside("epochs", "time");
  line.refuse_beside("iterations", "time");
  line.refuse_beside("iterations", "epochs");
  if (folders.empty()) {
    throw UsageError("give a folder of labelled images, as in: gloam train photos/ --time 5m");
  }
  try {
    if (time) wishes.seconds = finetune::seconds_in(*time);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--time: {}", error.what()));
  }
  for (const std::string& folder : folders) request.data.push_back(portable_path(folder));
  const project::ProjectOptions options = project.options();
  request.model = model;
  request.output = options.output;
  request.names = options.names;
  request.format = options.format;
  request.valid_share = options.valid_share;
  request.flips = !keeps_sides;
  return request;
}

void print_made(const project::Project& made) {
  print_dataset(made.dataset, 0);
  fmt::print("Made     {}, from {}\n", made.folder.string(), printable(made.base_cfg));
  flush_output();
}

void print_plan(const finetune::Plan& plan) {
  const std::string crops =
      plan.window ? fmt::format(", on crops of {}x{}", plan.window->width, plan.window->height)
                  : "";
  fmt::print("Training {:.1f} epochs{}: {}\n", plan.epochs(), crops, plan.flags());
  flush_output();
}

void print_result_of(const finetune::Result& result) {
  if (const auto* const found = std::get_if<validate::DetectorResult>(&result.score)) {
    const Evaluation& score = found->evaluation;
    fmt::print("Score    mAP@0.5:0.95 {:.3f}, mAP@0.5 {:.3f}, on {}\n", score.map50_95.value_or(0),
               score.map50.value_or(0), counted(score.images, "validation image"));
  } else if (const auto* const named = std::get_if<validate::ClassifierResult>(&result.score)) {
    fmt::print("Score    top-1 {:.3f}, on {}\n", named->evaluation.top1,
               counted(named->evaluation.images, "validation image"));
  }
  if (!result.report.empty()) fmt::print("Report   {}\n", result.report.string());
  fmt::print("\nNext:\n  {}\n", command_to_try(result.project, result.is_detector));
}

}  // namespace

int train_project(CommandLine& line) {
  // The line is also parsed just to learn its flags, and MPI can start only once.
  std::vector<int> gpus;
  finetune::Request request = parse_train(line, gpus);
  const auto command = [&](RankArguments& ranks) {
    request.group = &ranks.share(request.run);
    request.host_ranks = ranks.host_ranks();
    request.fetch = find_settings(engine::WeightsNeed::required).fetch;
    request.on_warning = print_warning;
    request.on_project = print_made;
    request.on_plan = print_plan;
    survive_broken_outputs();
    const auto display = make_training_display(TrainingLines::brief);
    const finetune::Result result = finetune::run(request, *display);
    if (!ranks.ranks().leads()) return 0;
    display->print_summary();
    if (!result.outcome.is_finished) {
      print_note("Stopped. The same command again resumes.");
      return status_after_stop();
    }
    print_result_of(result);
    return 0;
  };
  return RankArguments::run(command, gpus);
}

}  // namespace gloam::cli
