// `gloam bench`.

#include <nlohmann/json.hpp>

#include <utility>

#include "core/base/json.h"
#include "engine/benchmark.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/model_arguments.h"
#include "train/step.h"

namespace gloam::cli {
namespace {

constexpr int usual_training_batch = 8;

struct BenchReport {
  engine::BenchmarkSettings settings;
  bool is_training = false;
  /// For one sample.
  Network network;
  engine::Benchmark result;

  double peak_mib() const { return static_cast<double>(result.peak_resident_bytes) / (1 << 20); }

  std::string type_of(const engine::StepTime& step) const {
    return step.layer < 0 ? "optimiser" : network.layers[step.layer].type;
  }

  /// Empty for inference.
  std::string_view pass_of(const engine::StepTime& step) const {
    if (!is_training) return {};
    if (step.layer < 0) return "update";
    return step.stage == 0 ? "forward" : "backward";
  }

  /// 0 unless the step multiplies and the peak is known.
  double share_of_peak(const engine::StepTime& step) const {
    return result.peak_gflops && step.flops > 0 ? step.gflops() / *result.peak_gflops : 0;
  }
};

Json bench_json(const BenchReport& report) {
  const engine::Benchmark& result = report.result;
  Json json{{"backend", result.backend},       {"threads", result.threads},
            {"batch", report.settings.batch},  {"runs", report.settings.runs},
            {"median_ms", result.median_ms},   {"min_ms", result.min_ms},
            {"peak_rss_mb", report.peak_mib()}};
  if (report.settings.profiles) json["profile"] = Json::array();
  for (const engine::StepTime& step : result.steps) {
    Json row{
        {"layer", step.layer},   {"type", report.type_of(step)}, {"output", to_string(step.output)},
        {"kernel", step.kernel}, {"median_ms", step.median_ms},  {"gflops", step.gflops()}};
    if (report.is_training) row["pass"] = report.pass_of(step);
    if (const double share = report.share_of_peak(step); share > 0) row["share_of_peak"] = share;
    json["profile"].push_back(std::move(row));
  }
  if (result.peak_gflops) json["peak_gflops"] = *result.peak_gflops;
  if (result.is_finite) json["is_finite"] = *result.is_finite;
  return json;
}

void print_profile(const BenchReport& report) {
  double total = 0;
  for (const engine::StepTime& step : report.result.steps) total += step.median_ms;
  constexpr std::string_view row = "{:>5}  {:<15}{:>13}{:>10}{:>8}{:>9}{:>9}  {}\n";
  fmt::print(row, "layer", "type", "output", "ms", "share", "GFLOP/s", "of peak", "kernel");
  std::string_view pass;
  for (const engine::StepTime& step : report.result.steps) {
    if (report.pass_of(step) != pass) fmt::print("{}\n", pass = report.pass_of(step));
    const double of_peak = report.share_of_peak(step);
    fmt::print(row, step.layer < 0 ? "" : std::to_string(step.layer), report.type_of(step),
               to_string(step.output), fmt::format("{:.3f}", step.median_ms),
               fmt::format("{:.1f}%", 100 * step.median_ms / total),
               step.flops > 0 ? fmt::format("{:.1f}", step.gflops()) : "",
               of_peak > 0 ? fmt::format("{:.0f}%", 100 * of_peak) : "", step.kernel);
  }
  fmt::print(
      "\nA layer that is not listed is a view, or is fused into a step that is.\n"
      "GFLOP/s counts the direct algorithm's operations, so Winograd and xnor can pass the "
      "peak.\n\n");
}

void print_bench_report(const BenchReport& report) {
  const engine::Benchmark& result = report.result;
  if (report.settings.profiles) print_profile(report);
  if (result.peak_gflops) fmt::print("The measured peak is {:.0f} GFLOP/s.\n", *result.peak_gflops);
  const int batch = report.settings.batch;
  fmt::print(
      "{}, {}, batch {}, {} thread(s), {} {}\n"
      "median {:.2f} ms, fastest {:.2f} ms, {:.1f} images/s, peak memory {:.0f} MiB\n",
      result.backend, to_string(report.network.input_shape()), batch, result.threads,
      report.settings.runs, report.is_training ? "training steps" : "runs", result.median_ms,
      result.min_ms, 1e3 * batch / result.median_ms, report.peak_mib());
}

}  // namespace

int bench(CommandLine& line) {
  BenchReport report;
  engine::BenchmarkSettings& settings = report.settings;
  int batch = -1;
  bool as_json = false;
  engine::LoadSettings loading = tensor_settings();
  const ModelChoice choice(line, engine::WeightsNeed::optional, "random weights");
  line.count("runs", settings.runs, "Timed runs, after warming up");
  line.count("batch", batch, "Images in each run (default: 1, or 8 with --train)");
  line.flag("train", report.is_training,
            "Time a training step: forward, loss, backward and update");
  line.flag("profile", settings.profiles, "Also show each layer's kernel, time and GFLOP/s");
  line.flag("json", as_json, "Print one JSON object");
  declare_loading(line, loading);
  declare_run_options(line, settings.run);
  line.parse();
  if (batch < 0) batch = report.is_training ? usual_training_batch : 1;
  if (settings.runs < 1 || batch < 1) throw UsageError("--runs and --batch must be at least 1");
  settings.batch = batch;

  const engine::ModelFiles files = choice.find();
  if (report.is_training) {
    darknet::Model model =
        engine::read_darknet_model_to_train(files.cfg, files.weights, loading, 0);
    report.network = model.network;
    train::SyntheticStep step(std::move(model), settings.run, batch);
    report.result =
        engine::benchmark(settings, [&](const auto& run_stage) { step.run(run_stage); });
  } else {
    SharedModel model = files.weights.empty() ? engine::load_untrained(files.cfg, loading)
                                              : engine::load_model(files, loading);
    report.network = model->network;
    report.result = engine::benchmark_inference(settings, std::move(model));
  }
  if (!report.result.is_finite.value_or(true)) {
    print_warning("the network's output is NaN or infinite; `gloam trace` finds where that begins");
  }
  if (as_json) {
    fmt::print("{}\n", to_text(bench_json(report)));
  } else {
    print_bench_report(report);
  }
  return 0;
}

}  // namespace gloam::cli
