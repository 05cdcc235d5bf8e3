// `gloam classify` and `gloam classifier predict`.

#include <nlohmann/json.hpp>

#include <utility>

#include "core/base/json.h"
#include "engine/detection_files.h"
#include "engine/session.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/darknet/darknet_report.h"
#include "frontends/cli/image_run.h"
#include "frontends/cli/model_arguments.h"

namespace gloam::cli {
namespace {

int run_classifier(CommandLine& line, bool as_darknet) {
  ModelArguments arguments(line, Task::classification, as_darknet);
  ImageRun images(line, Task::classification, as_darknet ? Origin::darknet : Origin::gloam);
  int top = 0;
  line.count("top,t", top,
             as_darknet ? "How many classes to print (default: the .data file's top, or 1)"
                        : "How many classes to print (default: 5)");
  Wording wording = Wording::alexeyab;
  declare_wording(line, wording);
  line.parse();
  const bool as_pjreddie = wording == Wording::pjreddie;

  SharedModel model = arguments.load_model();
  model->require_classifier();
  model->require_image_channels();
  engine::Session session(std::move(model), arguments.run_options());
  ClassifyOptions options = arguments.classify_options(top);
  options.keeps_state = session.model().tracks;

  return images.run(session.model().preprocessing.images, [&](const engine::Source& source,
                                                              const Image& image, Json& record) {
    const Stopwatch stopwatch;
    const std::vector<Prediction> predictions = session.classify(image, options);
    ImageResult result;
    if (as_pjreddie) {
      fmt::print(stderr, "{}", seconds_line(source.path, stopwatch.milliseconds()));
    } else {
      result.text = timing_line(source.path, stopwatch.milliseconds());
    }
    if (!predictions.empty()) result.to_draw = {engine::as_detection(predictions.front(), image)};

    Json& classes = record["classes"] = Json::array();
    for (const auto& [class_id, name, score] : predictions) {
      result.text += as_pjreddie ? fmt::format("{:5.2f}%: {}\n", 100 * score, printable(name))
                                 : fmt::format("{}: {:f}\n", printable(name), score);
      classes.push_back({{"class_id", class_id}, {"name", name}, {"score", shortest(score)}});
    }
    return result;
  });
}

}  // namespace

int classify(CommandLine& line) {
  return run_classifier(line, false);
}

int classifier_predict(CommandLine& line) {
  return run_classifier(line, true);
}

}  // namespace gloam::cli
