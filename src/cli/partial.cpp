#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_arguments.h"
#include "darknet/weights_writer.h"

namespace gloam::cli {
namespace {

int read_layer_count(const std::string& text, const std::string& cfg, int layers) {
  const double number = parse_number(text).value_or(0);
  if (number < 1 || number > layers || number != static_cast<int>(number)) {
    throw UsageError(fmt::format("LAYERS is '{}', but must be from 1 to the {} layers of {}",
                                 excerpt(text), layers, cfg));
  }
  return static_cast<int>(number);
}

}  // namespace

int partial(CommandLine& line) {
  std::string cfg;
  std::string weights;
  std::string output;
  std::string count;
  Dialect dialect = Dialect::automatic;
  RunOptions unused;
  line.required("CFG", cfg, "The network");
  line.required("WEIGHTS", weights, "Its weights, or at least those of the layers to keep");
  line.required("OUTPUT", output, "The file to write");
  line.required("LAYERS", count, "How many layers to keep, from the first on");
  declare_dialect(line, dialect);
  declare_run_options(line, unused);
  line.parse();
  for (const std::string& input : {cfg, weights}) {
    std::error_code absent;
    if (!std::filesystem::equivalent(portable_path(input), portable_path(output), absent)) continue;
    throw UsageError(fmt::format("{} is an input; give another name as OUTPUT", output));
  }

  darknet::Model model = load_model_to_train(cfg, weights, dialect, std::nullopt, 0);
  const int layers = read_layer_count(count, cfg, static_cast<int>(model.network.layers.size()));
  const bool has_all = darknet::WeightsFile(portable_path(weights)).fits(model.network);
  const Buffer fresh = has_all ? Buffer() : parameters_to_train(model, 0);
  std::vector<darknet::ParameterArray>& arrays = model.network.parameters;
  std::erase_if(arrays,
                [&](const darknet::ParameterArray& array) { return array.layer >= layers; });
  if (arrays.empty()) fail("the first {} layers of {} have no weights; keep more", layers, cfg);
  // Layers that the file lacks were given random values, which must not pass for trained ones.
  const auto last_of = [&](const Buffer& values) {
    return values.span().subspan(arrays.back().offset, arrays.back().shape.size());
  };
  if (!has_all && std::ranges::equal(last_of(model.parameters), last_of(fresh))) {
    fail_at({weights}, "this file has no weights for layer {}; keep fewer layers",
            arrays.back().layer);
  }

  Warnings warnings(print_warning);
  print_note("Saving weights to " + output);
  write_weights(portable_path(output), model, model.parameters.span(), 0, warnings);
  warnings.summarize();
  return 0;
}

}  // namespace gloam::cli
