// gloam trace and gradcheck.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/file.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/debug_arguments.h"

namespace gloam::cli {
namespace {

using debug::GradientCheck;
using debug::TracedValue;

void print_trace(const Network& network, const debug::Trace& trace, bool backward) {
  const auto print_row = [](const auto&... cells) {
    std::string row =
        fmt::format("{:>5}  {:<16}{:>5}{:>11}{:>11}{:>11}{:>7}{:>11}{:>12}  {}", cells...);
    fmt::print("{}\n", row.erase(row.find_last_not_of(' ') + 1));
  };
  const auto number = [](double value) {
    return std::isnan(value) ? "" : fmt::format("{:.4g}", value);
  };
  print_row("layer", "type", network.step_values.empty() ? "" : "step", "minimum", "mean",
            "maximum", "zeros", backward ? "delta" : "", backward ? "parameters" : "", "");
  // For each layer that learns, the norm of the δ of all that it learns.
  std::map<int, double> norms;
  for (const auto& [layer, array, delta] : trace.gradients) {
    norms[layer] = std::hypot(norms[layer], debug::norm(delta.values));
  }
  for (const TracedValue& traced : trace.values) {
    const bool learns = !traced.step && norms.contains(traced.layer);
    const auto statistics = debug::Statistics::of(traced.value.values);
    std::string name = traced.layer < 0 ? "input" : network.layers[traced.layer].type;
    if (traced.step) name = fmt::format("  {}", traced.branch);
    print_row(traced.layer < 0 ? "" : std::to_string(traced.layer), name,
              traced.step ? std::to_string(*traced.step) : "", number(statistics.minimum),
              number(statistics.mean), number(statistics.maximum),
              fmt::format("{:.0f}%", 100 * statistics.zero_share),
              traced.delta ? fmt::format("{:.3g}", debug::norm(traced.delta->values)) : "",
              learns ? fmt::format("{:.3g}", norms.at(traced.layer)) : "",
              statistics.non_finite > 0 ? fmt::format("{} not finite", statistics.non_finite) : "");
  }
}

void print_seeds(const Network& network, std::span<const debug::SeededLoss> losses) {
  if (losses.empty()) fmt::print("No layer has a loss, so a fixed δ is seeded at the last.\n");
  for (const auto& [layer, is_gradient] : losses) {
    fmt::print("Layer {} [{}]: {}a fixed δ is seeded in place of its loss.\n", layer,
               network.layers[layer].type,
               is_gradient ? "" : "Darknet's δ is not a derivative, so ");
  }
}

std::string_view verdict_on(const GradientCheck& check) {
  if (check.disagreed > 0) return "WRONG";
  if (check.agreed == 0) return "UNCHECKED";
  return check.norm == 0 ? "ok, no gradient" : "ok";
}

void print_checks(const Network& network, std::span<const GradientCheck> checks) {
  constexpr std::string_view row = "{:>5}  {:<16}{:<16}{:>9}{:>11}{:>10}{:>7}  {}\n";
  fmt::print(row, "layer", "type", "tensor", "elements", "gradient", "error", "kinks", "result");
  for (const GradientCheck& check : checks) {
    const bool is_input = check.layer < 0;
    fmt::print(row, is_input ? "" : std::to_string(check.layer),
               is_input ? "" : network.layers[check.layer].type, check.tensor, check.elements,
               fmt::format("{:.2e}", check.norm), fmt::format("{:.0e}", check.worst_error),
               check.skipped > 0 ? std::to_string(check.skipped) : "", verdict_on(check));
  }
}

}  // namespace

int trace(CommandLine& line) {
  DebugArguments arguments(line, {});
  bool backward = false;
  std::string truth_path;
  std::string folder;
  RunOptions options;
  line.flag("backward", backward, "Run as in training, and show the norms of gradients");
  line.path("truth", truth_path,
            "For --backward: a label file, or a .npy file of targets (default: a fixed, random δ)");
  line.path("dump", folder, "A folder to write every tensor to, as .npy files");
  declare_run_options(line, options);
  line.parse();
  if (!truth_path.empty() && !backward) throw UsageError("--truth needs --backward");
  const debug::Debugger debugger = arguments.load();
  const Network& network = debugger.network();
  const debug::Trace trace = backward ? debugger.trace_training(options, portable_path(truth_path))
                                      : debugger.trace_inference(options);

  fmt::print("{} on {}.\n", backward ? "Training" : "Inference", arguments.describe(debugger));
  if (backward && truth_path.empty()) fmt::print("Without --truth, the δ is fixed and random.\n");
  for (const auto& [layer, cost] : trace.losses) {
    fmt::print("Layer {} [{}] has the loss {:.6g}.\n", layer, network.layers[layer].type, cost);
  }
  fmt::print("\n");
  print_trace(network, trace, backward);
  if (!folder.empty()) trace.save(portable_path(folder));

  const std::optional<std::string>& origin = trace.first_non_finite;
  fmt::print("\n{}.\n",
             origin ? "The first NaN or infinity is in " + *origin : "Every value is finite");
  return origin ? failure_status : 0;
}

int gradcheck(CommandLine& line) {
  DebugArguments arguments(line, {.side = 32, .takes_input = false});
  debug::GradientCheckOptions options{.threads = 0};
  auto tolerance = static_cast<float>(options.tolerance);
  line.list("layers", options.layers, "The layers to check (default: all, and the input)");
  line.count("probes", options.probes, "Random directions in which to move each tensor", 1);
  line.fraction("tolerance", tolerance, "The largest relative error that passes");
  line.count("threads", options.threads, "Threads to run on (default: one for each physical core)");
  line.parse();
  const debug::Debugger debugger = arguments.load();
  const Network& network = debugger.network();
  for (const int layer : options.layers) {
    require_layer(network, arguments.cfg(), "layers", layer);
    if (network.layers[layer].parameters > 0) continue;
    throw UsageError(fmt::format(
        "--layers has {}, but that [{}] has no parameters of its own; name a layer that has", layer,
        network.layers[layer].type));
  }

  options.tolerance = tolerance;
  options.on_start = [&](std::span<const debug::SeededLoss> losses) {
    fmt::print("Central differences in double precision, on {}.\n", arguments.describe(debugger));
    print_seeds(network, losses);
    flush_output();
  };
  std::optional<ProgressBar> progress;
  options.on_progress = [&](std::size_t done, std::size_t total) {
    if (!progress) progress.emplace(total);
    progress->show(done);
  };
  const std::vector<GradientCheck> checks = debugger.check_gradients(options);
  progress.reset();
  fmt::print("\n");
  print_checks(network, checks);

  const auto wrong =
      std::ranges::count_if(checks, [](const GradientCheck& check) { return check.disagreed > 0; });
  const auto passed = std::ranges::count_if(checks, &GradientCheck::passes);
  fmt::print("\n{} of {} gradients agree within {}.\n", passed, checks.size(), tolerance);
  if (passed + wrong < std::ssize(checks)) {
    fmt::print(
        "Those that are unchecked lie on kinks, or overflow; try another --seed, or a larger "
        "--batch or --size.\n");
  }
  return passed == std::ssize(checks) ? 0 : failure_status;
}

}  // namespace gloam::cli
