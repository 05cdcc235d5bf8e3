// `gloam classifier train` and `gloam classifier valid`, with its variants.

#include "api/model_data.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_arguments.h"
#include "cli/training_arguments.h"
#include "eval/accuracy.h"
#include "loop/classifier_task.h"

namespace gloam::cli {
namespace {

int measure_accuracy(CommandLine& line, eval::Views views) {
  ModelArguments arguments(line, Task::classification, true);
  line.parse();

  const Model model = arguments.load();
  const detail::ModelData& loaded = *detail::ModelData::of(model);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): DATA is required.
  const darknet::Section& data = *arguments.data();
  Warnings warnings(print_warning);
  const data::ClassLabels labels = data::read_class_labels(data, loaded.darknet, warnings);
  eval::AccuracyTest test(loaded.darknet, data, labels, 1, arguments.run_options(), warnings);
  test.look_at(views);
  const eval::Accuracy total =
      test.measure(loaded.parameters->span(), warnings, [](const eval::Accuracy& so_far) {
        fmt::print("{}\n", eval::darknet_line(so_far));
        flush_output();
        return true;
      });
  warnings.summarize();

  const std::int64_t skipped = total.skipped + test.set()->list.skipped;
  if (skipped == 0) return 0;
  print_error(
      fmt::format("{} of {} images were skipped, and the figures are of the rest; restore them, or "
                  "remove their lines",
                  skipped, skipped + total.images));
  return failure_status;
}

}  // namespace

int classifier_train(CommandLine& line) {
  return RankArguments::run([&](RankArguments& ranks) {
    TrainingArguments arguments(line, ranks, loop::Kind::classifier);
    bool measures_score = false;
    line.flag("topk", measures_score,
              "Measure the accuracy every two epochs, and keep the best weights");
    line.ignored("dontuse_opencv", "Accepted for Darknet's sake; gloam has one way to read images");
    line.parse();
    return arguments.train(loop::classifier_task(measures_score));
  });
}

int classifier_valid(CommandLine& line) {
  return measure_accuracy(line, eval::Views::centre);
}

int classifier_valid10(CommandLine& line) {
  return measure_accuracy(line, eval::Views::ten_crops);
}

int classifier_validmulti(CommandLine& line) {
  return measure_accuracy(line, eval::Views::scales);
}

int classifier_validcrop(CommandLine& line) {
  return measure_accuracy(line, eval::Views::stretched);
}

int classifier_validfull(CommandLine& line) {
  return measure_accuracy(line, eval::Views::whole);
}

}  // namespace gloam::cli
