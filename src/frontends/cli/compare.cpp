// gloam compare.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/file.h"
#include "core/base/text.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/debug_arguments.h"

namespace gloam::cli {
namespace {

namespace fs = std::filesystem;
using debug::Difference;

/// One row for each layer, and one for the run of the whole. Each cell has its worst difference.
void print_differences(const Network& network, std::span<const Difference> differences) {
  const std::size_t layers = network.layers.size();
  std::vector<std::array<const Difference*, 4>> worst(layers + 1);
  for (const Difference& difference : differences) {
    const Difference*& cell =
        worst[difference.is_whole ? layers : difference.layer][static_cast<int>(difference.of)];
    if (!cell || difference.error > cell->error) cell = &difference;
  }
  fmt::print("layer  {:<16}{:>11}{:>11}{:>11}{:>11}\n", "type", "inference", "training", "delta",
             "parameters");
  for (std::size_t layer = 0; layer <= layers; ++layer) {
    std::string row = layer < layers
                          ? fmt::format("{:>5}  {:<16}", layer, network.layers[layer].type)
                          : fmt::format("{:>5}  {:<16}", "all", "together");
    for (const Difference* const cell : worst[layer]) {
      row += fmt::format(
          "{:>11}", cell ? fmt::format("{}{:.1e}", cell->passes() ? "" : "*", cell->error) : "");
    }
    fmt::print("{}\n", row.erase(row.find_last_not_of(' ') + 1));
  }
}

std::string describe(const Difference& difference, const Network& network) {
  constexpr std::string_view phrases[] = {"its {} at inference", "its {} in training",
                                          "the gradient that later layers send to its {}",
                                          "the gradient of its {}"};
  const Layer& layer = network.layers[difference.layer];
  return fmt::format(
      "layer {} [{}] at {}: {} {}{}", difference.layer, layer.type, to_string(layer.where),
      fmt::format(fmt::runtime(phrases[static_cast<int>(difference.of)]), difference.tensor),
      std::isfinite(difference.error) ? fmt::format("is off by {:.1e}", difference.error)
                                      : "is not finite",
      difference.is_whole ? ", but only when the network runs whole" : "");
}

/// Returns the exit status.
int conclude(const Network& network, std::span<const Difference> differences,
             const debug::CompareOptions& options) {
  const auto first = std::ranges::find_if_not(differences, &Difference::passes);
  if (first != differences.end()) {
    fmt::print("\nThe first to differ is {}.\n", describe(*first, network));
    return failure_status;
  }
  const auto [forward, backward] = options.tolerances;
  fmt::print("\nEach layer agrees within {:.2g} forward{}.\n", forward,
             options.skips_training ? "" : fmt::format(" and {:.2g} backward", backward));
  const double widest = std::ranges::max(differences, {}, &Difference::allowed).allowed;
  if (widest > std::max(forward, options.skips_training ? 0 : backward)) {
    fmt::print("The network magnifies rounding, so all together were allowed up to {:.2g}.\n",
               widest);
  }
  return 0;
}

/// What a comparison starts from.
struct Job {
  const debug::Debugger& debugger;
  std::string subject;
  debug::CompareOptions options;

  const Network& network() const { return debugger.network(); }

  std::vector<std::string> applicable_algorithms() const {
    std::vector<std::string> names = debug::algorithm_names();
    std::erase_if(names,
                  [&](const std::string& name) { return debugger.layers_for(name).empty(); });
    if (names.empty()) throw UsageError("the network has no convolution; leave out --algorithm");
    return names;
  }
};

int compare_backends(Job& job) {
  const std::string& algorithm = job.options.algorithm;
  std::string forcing;
  if (!algorithm.empty()) {
    const std::vector<int> layers = job.debugger.layers_for(algorithm);
    if (layers.empty()) {
      throw UsageError(fmt::format(
          "{} applies to no layer of this network{}; give one of {}, or all", algorithm,
          algorithm == "unpacked" ? ", since it needs 1x1 at stride 1 in one group, with no padding"
                                  : "",
          fmt::join(job.applicable_algorithms(), ", ")));
    }
    forcing = fmt::format("{} is forced in layer{} {}.\n", algorithm, layers.size() > 1 ? "s" : "",
                          fmt::join(layers, ", "));
  }
  job.options.on_start = [&](std::string_view tested, std::string_view trusted) {
    fmt::print("{} against {}, on {}.\n{}\n", tested, trusted, job.subject, forcing);
    flush_output();
  };
  const std::vector<Difference> differences = job.debugger.compare_backends(job.options);
  print_differences(job.network(), differences);
  return conclude(job.network(), differences, job.options);
}

/// A row for each algorithm, with its worst differences in the layers that it was forced in.
int compare_algorithms(Job& job) {
  constexpr std::string_view row = "{:<11}{:>7}{:>11}{:>11}\n";
  const std::vector<std::string> names = job.applicable_algorithms();
  job.options.on_start = [&](std::string_view tested, std::string_view trusted) {
    if (job.options.algorithm != names.front()) return;
    fmt::print("{} against {}, on {}.\n\n", tested, trusted, job.subject);
    fmt::print(row, "algorithm", "layers", "forward", "backward");
  };
  std::vector<Difference> all;
  for (const std::string& name : names) {
    job.options.algorithm = name;
    const std::vector<int> layers = job.debugger.layers_for(name);
    std::array<double, 2> worst{};
    for (Difference& difference : job.debugger.compare_backends(job.options)) {
      // A layer's δ is the work of the layers that read it, so any of them may be at fault.
      if (!difference.is_whole && (difference.of == Difference::Of::delta ||
                                   std::ranges::binary_search(layers, difference.layer))) {
        double& cell = worst[difference.is_backward() ? 1 : 0];
        cell = std::max(cell, difference.error);
      }
      difference.tensor += " under " + name;
      all.push_back(std::move(difference));
    }
    fmt::print(row, name, layers.size(), fmt::format("{:.1e}", worst[0]),
               job.options.skips_training ? "-" : fmt::format("{:.1e}", worst[1]));
    flush_output();
  }
  return conclude(job.network(), all, job.options);
}

void print_layer_row(const Network& network, int layer, double error, bool passes,
                     std::string_view note) {
  const std::string cell = fmt::format("{}{}", passes ? "" : "*",
                                       std::isfinite(error) ? fmt::format("{:.1e}", error) : "");
  fmt::print("{:>5}  {:<16}{:>11}{}{}\n", layer, network.layers[layer].type, cell,
             note.empty() ? "" : "  ", note);
}

int compare_streaming(Job& job) {
  const std::vector<Difference> differences =
      job.debugger.compare_streaming(job.options.tested, job.options.tolerances.forward);
  if (job.debugger.steps() == 1) {
    throw UsageError("--streaming needs 2 or more steps, from --steps or the input's first axis");
  }
  fmt::print("Frame by frame against all at once, on {}.\n\n", job.subject);
  fmt::print("layer  {:<16}{:>11}\n", "type", "error");
  for (const Difference& difference : differences) {
    print_layer_row(job.network(), difference.layer, difference.error, difference.passes(), "");
  }
  job.options.skips_training = true;
  return conclude(job.network(), differences, job.options);
}

int compare_dump(const Job& job, const fs::path& folder) {
  using debug::DumpedLayer;
  const double tolerance = job.options.tolerances.forward;
  const std::vector<DumpedLayer> layers =
      job.debugger.compare_dump(folder, job.options.tested, tolerance);
  fmt::print("The files in {} against gloam, on {}.\n\n", printable(folder.native()), job.subject);
  fmt::print("layer  {:<16}{:>11}\n", "type", "error");
  for (const DumpedLayer& dumped : layers) {
    print_layer_row(job.network(), dumped.layer, dumped.error, dumped.passes,
                    dumped.is_reordered ? "in another order" : "");
  }

  const auto report = [&](std::string_view start, const DumpedLayer& dumped) {
    const Layer& layer = job.network().layers[dumped.layer];
    const std::string plain = std::isfinite(dumped.error)
                                  ? fmt::format("it is off by {:.1e}", dumped.error)
                                  : "its values or gloam's are not finite";
    fmt::print("{} is layer {} [{}] at {}, in {}:\n{}.\n", start, dumped.layer, layer.type,
               to_string(layer.where), printable(dumped.file.filename().native()),
               dumped.cause.empty() ? plain : dumped.cause);
  };
  const auto first = std::ranges::find_if_not(layers, &DumpedLayer::passes);
  if (first == layers.end()) {
    fmt::print("\nEach file agrees within {:.2g}. There are files for {} of the {}.\n", tolerance,
               layers.size(), counted(std::ssize(job.network().layers), "layer"));
    return 0;
  }
  report("\nThe first to differ", *first);
  const auto wrong = std::ranges::find_if(
      layers, [](const DumpedLayer& dumped) { return !dumped.passes && !dumped.is_reordered; });
  if (wrong != layers.end() && wrong != first) report("The first with other values", *wrong);
  return failure_status;
}

}  // namespace

int compare(CommandLine& line) {
  DebugArguments arguments(line, {.side = 96});
  debug::CompareOptions options;
  float tolerance = 1e-4F;
  float backward_tolerance = -1;
  std::string against = "reference";
  bool is_streaming = false;
  declare_run_options(line, options.tested);
  line.path("against", against,
            "The back end to trust, or a folder with a port's layers as 0.npy, 1.npy and so on "
            "(default: reference)");
  std::vector<std::string> algorithms = debug::algorithm_names();
  algorithms.insert(algorithms.end(), {"1x1", "all"});
  line.choice(
      "algorithm", algorithms,
      [&](std::size_t index) {
        options.algorithm = algorithms[index] == "1x1" ? "unpacked" : algorithms[index];
      },
      "Force a convolution algorithm wherever it applies, or all in turn. 1x1 means unpacked");
  line.flag("streaming", is_streaming,
            "Run a recurrent network frame by frame, against all the steps at once");
  line.fraction("tolerance", tolerance, "The largest relative error that passes, going forward");
  line.fraction("backward_tolerance", backward_tolerance,
                "And going backward (default: the square root of that)");
  line.flag("inference", options.skips_training, "Leave out training");
  line.parse();
  line.refuse_beside("algorithm", "streaming");
  line.refuse_beside("against", "streaming");

  const std::optional<Backend> trusted = backend_called(against);
  const fs::path folder = portable_path(against);
  if (!trusted) {
    if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
      throw UsageError(fmt::format("--against has '{}', which is no folder and none of {}",
                                   excerpt(against), fmt::join(backend_names(), ", ")));
    }
    line.refuse_beside("algorithm", "against");
    arguments.take_input_from(folder);
  }
  if (!options.algorithm.empty() && options.tested.backend != Backend::automatic &&
      options.tested.backend != Backend::cpu) {
    throw UsageError("--algorithm is for the cpu back end; leave out --backend");
  }
  options.trusted = trusted.value_or(Backend::reference);
  // With a forward error of ε, about ε of the values fall on the other side of an activation's
  // kink, and that changes a gradient by √ε.
  options.tolerances = {tolerance,
                        backward_tolerance < 0 ? std::sqrt(tolerance) : backward_tolerance};

  const debug::Debugger debugger = arguments.load();
  Job job{debugger, arguments.describe(debugger), options};
  if (!trusted) return compare_dump(job, folder);
  if (is_streaming) return compare_streaming(job);
  return options.algorithm == "all" ? compare_algorithms(job) : compare_backends(job);
}

}  // namespace gloam::cli
