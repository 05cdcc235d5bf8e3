// `gloam forward`.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <map>
#include <utility>

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/output.h"
#include "engine/npy.h"
#include "engine/session.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/model_arguments.h"

namespace gloam::cli {
namespace {

constexpr OutputKind boxes_output{"a file of `gloam forward`'s boxes",
                                  [](const std::filesystem::path&, std::string_view start) {
                                    return start.starts_with(R"({"before_nms")");
                                  }};

Json to_json(const engine::Candidates& candidates, int classes) {
  std::map<int, std::vector<float>> probabilities;  // of the proposals that have any left
  for (const auto& [proposal, class_id, score] : candidates.scores) {
    probabilities.try_emplace(proposal, classes).first->second[class_id] = score;
  }
  Json boxes = Json::array();
  for (const auto& [proposal, scores] : probabilities) {
    const auto& [box, objectness] = candidates.proposals[proposal];
    boxes.push_back({{"box", {box.x, box.y, box.width, box.height}},
                     {"objectness", objectness},
                     {"probs", scores}});
  }
  return boxes;
}

/// Feeds the frames one after another, so that recurrent layers carry their state along, and
/// returns each of the workload's layers for all of them.
std::vector<engine::NpyArray> run_frames(engine::Session& session, const engine::Workload& workload,
                                         const engine::NpyArray& input,
                                         const engine::Frames& frames) {
  std::vector<engine::NpyArray> results(workload.layers.size());
  const std::int64_t size = frames.shape.size();
  for (int frame = 0; frame < frames.count; ++frame) {
    session.run(std::span(input.values).subspan(frame * size, size), workload);
    for (int index = 0; index < std::ssize(results); ++index) {
      const ConstView output = session.layer_output(index);
      engine::NpyArray& result = results[index];
      result.extents = {output.shape.n, output.shape.c, output.shape.h, output.shape.w};
      if (frames.has_time_axis) result.extents.insert(result.extents.begin(), frames.count);
      result.append(output);
    }
  }
  return results;
}

/// Those of the last run.
Json boxes_json(engine::Session& session, float threshold, float nms_threshold) {
  const Network& network = session.model().network;
  engine::Candidates found;
  try {
    found = session.decode(0, {threshold});
  } catch (const Error& error) {
    throw with_suffix(error,
                      ", unless the input is NaN or infinite; `gloam trace` finds where it begins");
  }
  Json before = to_json(found, network.classes());
  const Selection& selection = session.model().selection;
  suppress_per_class(found, selection.nms_threshold(nms_threshold), selection.nms_distance_power);
  return {{"before_nms", std::move(before)}, {"after_nms", to_json(found, network.classes())}};
}

}  // namespace

int forward(CommandLine& line) {
  std::string input_path;
  std::string folder = ".";
  std::vector<int> layers;
  float threshold = -1;
  float nms_threshold = 0.45F;
  engine::LoadSettings loading = tensor_settings();
  RunOptions options;
  const ModelChoice choice(line);
  line.path("input", input_path,
            "A .npy file of float32, [batch, channels, height, width], or a sequence of those");
  line.list("layers", layers, "The layers to save, each as INDEX.npy (default: the last)");
  line.path("output", folder, "The folder to write to (default: this one)");
  line.fraction("thresh", threshold,
                "Also write the boxes that score above this to detections.json");
  line.fraction("nms", nms_threshold, "The overlap above which a box is suppressed");
  declare_loading(line, loading);
  declare_run_options(line, options);
  line.parse();
  if (line.has("nms") && threshold < 0) line.cannot_honour("--nms", "it needs --thresh");
  if (input_path.empty()) throw UsageError("--input is required; see `gloam forward --help`");

  SharedModel model = engine::load_model(choice.find(), loading);
  const engine::NpyArray input = engine::read_npy(portable_path(input_path));
  const engine::Frames frames = frames_of(input, model->input_shape(), input_path);
  if (layers.empty()) layers.push_back(static_cast<int>(model->network.layers.size()) - 1);
  for (const int layer : layers) require_layer(model->network, model->file, "layers", layer);
  const bool detects = threshold >= 0;
  if (detects && (!model->is_detector() || frames.shape.n != 1)) {
    fail("--thresh needs a network that detects, as with [yolo], and a batch of 1");
  }

  const engine::Workload workload{frames.shape, layers, detects};
  engine::Session session(std::move(model), options, workload);
  const std::vector<engine::NpyArray> results = run_frames(session, workload, input, frames);

  const std::filesystem::path destination = portable_path(folder);
  create_folder(destination);
  for (std::size_t index = 0; index < layers.size(); ++index) {
    write_npy(destination / fmt::format("{}.npy", layers[index]), results[index]);
  }
  if (detects) {
    write_output(destination / "detections.json", boxes_output,
                 to_text(boxes_json(session, threshold, nms_threshold)) + '\n');
  }
  return 0;
}

}  // namespace gloam::cli
