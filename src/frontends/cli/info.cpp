// `gloam info`, which describes a network.

#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/base/text.h"
#include "darknet/weights.h"
#include "engine/benchmark.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/model_arguments.h"

namespace gloam::cli {
namespace {

constexpr std::int64_t float_bytes = sizeof(float);

std::int64_t weights_bytes(const Network& network) {
  return darknet::weights_header_bytes + network.parameter_count * float_bytes;
}

Json to_json(const Shape& shape) {
  return {{"width", shape.w}, {"height", shape.h}, {"channels", shape.c}};
}

void print_json(const Network& network) {
  Json layers = Json::array();
  for (const engine::LayerSummary& layer : engine::summarize_layers(network)) {
    layers.push_back({{"index", layers.size()},
                      {"type", layer.type},
                      {"line", layer.line},
                      {"output", to_json(layer.output)},
                      {"parameters", layer.parameters},
                      {"flops", layer.flops},
                      {"output_bytes", layer.output.size() * float_bytes}});
  }
  const std::int64_t activations = engine::activation_bytes(network);
  fmt::print("{}\n", to_text({{"input", to_json(network.input_shape())},
                              {"layers", layers},
                              {"parameters", network.parameter_count},
                              {"flops", engine::total_flops(network)},
                              {"weights_bytes", weights_bytes(network)},
                              {"activation_bytes", activations}}));
}

void print_table(const Network& network) {
  const std::int64_t activations = engine::activation_bytes(network);
  constexpr std::string_view row = "{:>5}  {:<15}{:<26}{:>14}{:>12}{:>10}{:>10}\n";
  fmt::print(row, "layer", "type", "", "output", "parameters", "MFLOP", "memory");
  const auto bytes_of = [](const Shape& shape) { return format_bytes(shape.size() * float_bytes); };
  const Shape& input = network.input_shape();
  fmt::print(row, "", "input", "", to_string(input), "", "", bytes_of(input));
  int index = 0;
  for (const engine::LayerSummary& layer : engine::summarize_layers(network)) {
    fmt::print(row, index++, layer.type, trim(layer.settings), to_string(layer.output),
               layer.parameters > 0 ? std::to_string(layer.parameters) : "",
               layer.flops > 0 ? fmt::format("{:.1f}", layer.flops / 1e6) : "",
               bytes_of(layer.output));
  }
  fmt::print(
      "\nParameters:   {}\nArithmetic:   {:.3f} GFLOP for one image\n"
      "Weights file: {} bytes ({})\nActivations:  {} for one image, as layers reuse memory\n",
      network.parameter_count, engine::total_flops(network) / 1e9, weights_bytes(network),
      format_bytes(weights_bytes(network)), format_bytes(activations));
}

}  // namespace

int info(CommandLine& line) {
  engine::LoadSettings loading = tensor_settings();
  bool as_json = false;
  const ModelChoice choice(line, engine::WeightsNeed::none);
  declare_loading(line, loading);
  line.flag("json", as_json, "Print one JSON object");
  line.parse();

  (as_json ? print_json : print_table)(engine::load_structure(choice.find().cfg, loading)->network);
  return 0;
}

}  // namespace gloam::cli
