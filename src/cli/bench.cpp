#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/system.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/model_arguments.h"
#include "runtime/runner.h"
#include "runtime/settings.h"

namespace gloam::cli {
namespace {

constexpr int warm_up_runs = 2;
constexpr double warm_up_milliseconds = 100;

void fill_randomly(std::span<float> values, float low, float high, std::minstd_rand& random) {
  std::uniform_real_distribution<float> uniform(low, high);
  for (float& value : values) value = uniform(random);
}

/// Weights that keep activations near 1, for timing a cfg that has none.
Buffer random_parameters(const darknet::Network& network, std::minstd_rand& random) {
  using Role = darknet::ParameterArray::Role;
  require_memory(network.parameter_count * std::int64_t{sizeof(float)}, "making weights");
  Buffer parameters(network.parameter_count);
  for (const darknet::ParameterArray& array : network.parameters) {
    const std::span<float> values = parameters.span().subspan(array.offset, array.shape.size());
    if (array.role == Role::weights) {
      const float bound = std::sqrt(3.0F / static_cast<float>(array.shape.sample_size()));
      fill_randomly(values, -bound, bound, random);
    } else {
      std::ranges::fill(values, array.role == Role::scale || array.role == Role::variance ? 1 : 0);
    }
  }
  return parameters;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

/// Whole runs, from an NCHW input to the inputs of the heads.
std::vector<double> time_runs(runtime::Runner& runner, std::span<const float> input, int runs) {
  const auto run = [&] {
    const Stopwatch stopwatch;
    runner.set_input(0, input);
    runner.run();
    return stopwatch.milliseconds();
  };
  double warmed = 0;
  for (int i = 0; i < warm_up_runs || warmed < warm_up_milliseconds; ++i) warmed += run();
  std::vector<double> times(runs);
  std::ranges::generate(times, run);
  return times;
}

/// Each step's median, from runs of their own, so that the clock does not slow the timed ones.
Json profile(const darknet::Network& network, runtime::Runner& runner, std::span<const float> input,
             int runs) {
  const std::vector<runtime::Step>& steps = runner.plan().steps;
  std::vector<std::vector<double>> times(steps.size());
  for (int run = 0; run < runs; ++run) {
    runner.set_input(0, input);
    for (int step = 0; step < std::ssize(steps); ++step) {
      const Stopwatch stopwatch;
      runner.run_step(step);
      times[step].push_back(stopwatch.milliseconds());
    }
  }
  Json rows = Json::array();
  for (const runtime::Step& step : steps) {
    const double milliseconds = median(times[rows.size()]);
    rows.push_back({{"layer", step.layer},
                    {"type", network.layers[step.layer].type},
                    {"output", to_string(step.output.layout.shape)},
                    {"kernel", step.kernel->name()},
                    {"median_ms", milliseconds},
                    {"gflops", step.flops / milliseconds / 1e6}});
  }
  return rows;
}

void print_profile(const Json& rows) {
  double total = 0;
  for (const Json& row : rows) total += row["median_ms"].get<double>();
  constexpr std::string_view format = "{:>5}  {:<15}{:>13}  {:<24}{:>9}{:>8}{:>9}\n";
  fmt::print(format, "layer", "type", "output", "kernel", "ms", "share", "GFLOP/s");
  for (const Json& row : rows) {
    const double milliseconds = row["median_ms"];
    const double rate = row["gflops"];
    fmt::print(format, row["layer"].get<int>(), row["type"].get<std::string>(),
               row["output"].get<std::string>(), row["kernel"].get<std::string>(),
               fmt::format("{:.3f}", milliseconds),
               fmt::format("{:.1f}%", 100 * milliseconds / total),
               rate > 0 ? fmt::format("{:.1f}", rate) : "");
  }
  fmt::print(
      "\nA layer that is not listed is a view, or is fused into a convolution.\n"
      "GFLOP/s counts the direct algorithm's operations, so Winograd can exceed the peak.\n\n");
}

}  // namespace

int bench(CommandLine& line) {
  std::string cfg;
  std::string weights;
  int runs = 20;
  int batch = 1;
  bool profiles = false;
  bool as_json = false;
  Dialect dialect = Dialect::automatic;
  RunOptions options;
  line.required("CFG", cfg, "The network");
  line.optional("WEIGHTS", weights, "Its weights (default: random ones)");
  line.count("runs", runs, "Timed runs, after warming up");
  line.count("batch", batch, "Images in each run");
  line.flag("profile", profiles, "Also show each layer's kernel, time and GFLOP/s");
  line.flag("json", as_json, "Print one JSON object");
  line.refused("train", "gloam cannot train");
  declare_dialect(line, dialect);
  declare_run_options(line, options);
  line.parse();
  if (runs < 1 || batch < 1) throw UsageError("--runs and --batch must be at least 1");

  std::minstd_rand random;
  darknet::Model model = load_darknet_model(cfg, weights, dialect);
  if (weights.empty()) model.parameters = random_parameters(model.network, random);
  const Shape one = model.network.input_shape();
  const darknet::Network network = model.network_for(Shape::checked(batch, one.c, one.h, one.w));
  const auto backend = runtime::make_backend(options.backend);
  const int threads = runtime::thread_count(options.threads);
  runtime::Runner runner(
      runtime::make_plan(network.graph, model.parameters.span(), *backend, threads));
  Buffer input(network.input_shape().size());
  fill_randomly(input.span(), 0, 1, random);

  const std::vector<double> times = time_runs(runner, input.span(), runs);
  const double typical = median(times);
  const double peak_mib = static_cast<double>(peak_resident_bytes()) / (1 << 20);
  Json report{{"backend", backend->name()},
              {"threads", threads},
              {"batch", batch},
              {"runs", runs},
              {"median_ms", typical},
              {"min_ms", std::ranges::min(times)},
              {"peak_rss_mb", peak_mib}};
  if (profiles) report["profile"] = profile(network, runner, input.span(), runs);

  if (as_json) {
    fmt::print("{}\n", to_text(report));
    return 0;
  }
  if (profiles) print_profile(report["profile"]);
  fmt::print(
      "{}, {}, batch {}, {} thread(s), {} runs\n"
      "median {:.2f} ms, fastest {:.2f} ms, {:.1f} images/s, peak memory {:.0f} MiB\n",
      backend->name(), to_string(one), batch, threads, runs, typical, std::ranges::min(times),
      1e3 * batch / typical, peak_mib);
  return 0;
}

}  // namespace gloam::cli
