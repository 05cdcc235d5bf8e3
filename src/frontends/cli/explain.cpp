// gloam explain.

#include "tools/explain/explain.h"

#include "core/base/file.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/debug_arguments.h"

namespace gloam::cli {

int explain_layer(CommandLine& line) {
  DebugArguments arguments(line, {.batch = 1});
  explain::Options options;
  std::string labels;
  std::string figure;
  bool is_json = false;
  // A negative number gets the error that gives the range.
  line.count("layer", options.layer, "The layer, as `gloam info` numbers them", -1'000'000);
  line.list("at", options.at,
            "The position to show, such as CHANNEL,ROW,COLUMN. Axes left out at the front are 0");
  line.path("labels", labels, "For a head: the input's label file, to work through the loss");
  line.count(
      "seen", [&](int images) { options.seen = images; },
      "For a head: the images that training has seen (default: the count in the weights)");
  line.path("figure", figure, "A .png file to draw the layer in");
  line.flag("json", is_json, "Print JSON");
  declare_run_options(line, options.run);
  line.parse();
  const SharedModel model = arguments.load_model();
  if (!line.has("layer")) {
    throw UsageError(fmt::format("give --layer, from 0 to {}; `gloam info` lists the layers",
                                 model->network.layers.size() - 1));
  }
  options.subject = arguments.options();
  options.labels = portable_path(labels);
  options.figure = portable_path(figure);
  try {
    const explain::Explanation explanation = explain::explain(model, options, print_warning);
    fmt::print("{}", is_json ? explanation.json + '\n' : explanation.text);
  } catch (const explain::BadRequest& error) {
    throw UsageError(error.what());
  }
  return 0;
}

}  // namespace gloam::cli
