#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/model_arguments.h"
#include "cli/weights_output.h"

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
  std::string count;
  line.required("CFG", cfg, "The network");
  line.required("WEIGHTS", weights, "Its weights, or at least those of the layers to keep");
  WeightsOutput output(line);
  line.required("LAYERS", count, "How many layers to keep, from the first on");
  line.parse();
  output.refuse_to_replace({cfg, weights});

  darknet::Model model = load_model_to_train(cfg, weights, output.dialect(), std::nullopt, 0);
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

  model.seen = 0;
  output.save(model);
  return 0;
}

}  // namespace gloam::cli
