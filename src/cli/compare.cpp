#include "debug/compare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/specimen_arguments.h"
#include "runtime/settings.h"

namespace gloam::cli {
namespace {

using debug::Difference;

/// One row for each layer, and one for all of the fused run. Each cell has its worst difference.
void print_differences(const darknet::Network& network, std::span<const Difference> differences,
                       const debug::Tolerances& tolerances) {
  const std::size_t layers = network.layers.size();
  std::vector<std::array<const Difference*, 4>> worst(layers + 1);
  for (const Difference& difference : differences) {
    const Difference*& cell =
        worst[difference.is_fused ? layers : difference.layer][static_cast<int>(difference.of)];
    if (!cell || difference.error > cell->error) cell = &difference;
  }
  fmt::print("layer  {:<16}{:>11}{:>11}{:>11}{:>11}\n", "type", "inference", "training", "delta",
             "parameters");
  for (std::size_t layer = 0; layer <= layers; ++layer) {
    std::string row = layer < layers
                          ? fmt::format("{:>5}  {:<16}", layer, network.layers[layer].type)
                          : fmt::format("{:>5}  {:<16}", "all", "fused");
    for (const Difference* const cell : worst[layer]) {
      row += fmt::format(
          "{:>11}",
          cell ? fmt::format("{}{:.1e}", tolerances.admit(*cell) ? "" : "*", cell->error) : "");
    }
    fmt::print("{}\n", row.erase(row.find_last_not_of(' ') + 1));
  }
}

std::string describe(const Difference& difference, const darknet::Network& network) {
  constexpr std::string_view phrases[] = {"its {} at inference", "its {} in training",
                                          "the gradient of its {}", "the gradient of its {}"};
  const darknet::Layer& layer = network.layers[difference.layer];
  return fmt::format(
      "layer {} [{}] at {}: {} {}{}", difference.layer, layer.type, to_string(layer.where),
      fmt::format(fmt::runtime(phrases[static_cast<int>(difference.of)]), difference.tensor),
      std::isfinite(difference.error) ? fmt::format("is off by {:.1e}", difference.error)
                                      : "is not finite",
      difference.is_fused ? ", but only once layers are fused" : "");
}

}  // namespace

int compare(CommandLine& line) {
  SpecimenArguments arguments(line, 96);
  RunOptions options;
  Backend against = Backend::reference;
  float tolerance = 1e-4F;
  float backward_tolerance = -1;
  bool skips_training = false;
  declare_run_options(line, options);
  declare_backend(line, "against", against, "The back end to trust (default: reference)");
  line.fraction("tolerance", tolerance, "The largest relative error that passes, going forward");
  line.fraction("backward_tolerance", backward_tolerance,
                "And going backward (default: the square root of that)");
  line.flag("inference", skips_training, "Leave out training");
  line.parse();
  arguments.load();

  const auto tested = runtime::make_backend(options);
  const auto trusted = runtime::make_backend(against);
  const int threads = runtime::thread_count(options.threads);
  fmt::print("{} against {}, on {}.\n\n", tested->name(), trusted->name(), arguments.describe());
  flush_output();
  const debug::Specimen specimen = arguments.make(false);
  std::vector<Difference> differences =
      debug::compare_inference(specimen, {*tested, threads}, {*trusted, threads});
  if (!skips_training) {
    std::ranges::copy(
        debug::compare_training(arguments.make(true), {*tested, threads}, {*trusted, threads}),
        std::back_inserter(differences));
  }

  // An error ε takes a share ε of the values across a kink, which changes a gradient by √ε.
  const debug::Tolerances tolerances{
      tolerance, backward_tolerance < 0 ? std::sqrt(tolerance) : backward_tolerance};
  print_differences(specimen.network, differences, tolerances);
  const auto first = std::ranges::find_if(
      differences, [&](const Difference& difference) { return !tolerances.admit(difference); });
  if (first != differences.end()) {
    fmt::print("\nThe first to differ is {}.\n", describe(*first, specimen.network));
    return failure_status;
  }
  fmt::print("\nThey agree within {:.2g} forward{}.\n", tolerances.forward,
             skips_training ? "" : fmt::format(" and {:.2g} backward", tolerances.backward));
  return 0;
}

}  // namespace gloam::cli
