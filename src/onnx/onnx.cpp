#include "onnx/onnx.h"

#include <nlohmann/json.hpp>

#include <fstream>

#include "core/base/file.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/graph/passes.h"
#include "core/runtime/plan.h"
#include "onnx/onnx_module.h"

namespace gloam::onnx {
namespace {

/// It goes up only if a key changes its meaning. New keys may come at any time.
constexpr int metadata_version = 1;

template <class T>
std::string json_array(const std::vector<T>& values) {
  return nlohmann::json(values).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Empty unless the network takes images.
std::string_view pixel_format_of(const ModelSpec& model) {
  if (!model.takes_images()) return {};
  switch (model.input_shape().c) {
    case 1: return "gray";
    case 3: return model.preprocessing.rules.is_bgr ? "bgr" : "rgb";
    case 4: return model.preprocessing.rules.is_bgr ? "bgra" : "rgba";
    default: return {};
  }
}

std::string_view name_of(Fit fit) {
  if (fit == Fit::letterbox) return "letterbox";
  return fit == Fit::centre_crop ? "centre_crop" : "stretch";
}

/// What a program must know to feed the model and to read its outputs. docs/onnx.md promises these
/// keys for ever.
std::map<std::string, std::string> metadata_for(const ModelSpec& model) {
  const Network& network = model.network;
  std::map<std::string, std::string> metadata{
      {"metadata_version", std::to_string(metadata_version)}};
  // Only a detector's classes are numbered for want of names: other networks may have no classes.
  if (!model.classes.names.empty() && (model.is_detector() || !model.classes.are_numbers)) {
    metadata["class_names"] = json_array(model.classes.names);
  }
  if (const std::string_view format = pixel_format_of(model); !format.empty()) {
    metadata["pixel_format"] = format;
    if (model.preprocessing.rules.has_plain_colours()) metadata["pixel_range"] = "[0,1]";
    metadata.insert(model.preprocessing.stated_rules.begin(),
                    model.preprocessing.stated_rules.end());
    metadata["fit"] = name_of(model.preprocessing.fit);
    if (const auto range = model.preprocessing.images.sample_range) {
      metadata["sample_range"] = fmt::format("[{:.9g},{:.9g}]", range->low, range->high);
    }
  }

  if (model.is_detector()) {
    metadata["nms_distance_power"] = fmt::format("{}", model.selection.nms_distance_power);
  }
  if (!model.selection.needs_nms) {
    metadata["top_k"] = std::to_string(model.selection.most_detections);
  }
  if (model.selection.gives_logits) metadata["logits"] = "1";
  const auto& tree = model.is_detector() ? network.heads.back().tree : network.tree;
  if (tree && tree->size() == network.classes()) {
    metadata["class_parents"] = json_array(tree->parents);
  }
  return metadata;
}

}  // namespace

const OnnxModule& onnx_module() {
  static const OnnxModule* const loaded = reinterpret_cast<decltype(&gloam_onnx_module)>(
      load_module("onnx",
                  "build gloam with -DGLOAM_ONNX=ON, which needs the packages libonnx-dev and "
                  "libprotobuf-dev"))();
  return *loaded;
}

/// A protobuf message has no signature, but a model starts with its field 1, the version of the
/// format, and then has a later field.
constexpr OutputKind onnx_output{"an ONNX model",
                                 [](const std::filesystem::path&, std::string_view start) {
                                   constexpr char first_integer_field = 0x08;
                                   return start.size() > 2 && start[0] == first_integer_field &&
                                          start[1] > 0 && start[1] < ' ' && start[2] >= 0x12;
                                 }};

void require_room(std::int64_t bytes, const Location& where) {
  require_message_size(bytes, where);
}

std::string export_model(const ModelSpec& model, const ExportOptions& options) {
  const Network& network = model.network;
  // Other fusions are left to the runtime, which has its own.
  const graph::Graph graph = fold_batch_norms(prune(drop_detaches(network.graph)));
  const auto constant_bytes = [&](graph::Value value) {
    const runtime::Evaluated result =
        runtime::evaluate_constant(graph, value, model.parameters->values());
    return raw_bytes(std::span(result.view.data, result.view.shape.size()));
  };
  return onnx_module().export_model(
      {network, graph, constant_bytes, metadata_for(model), options, {model.file}});
}

void require_onnx_name(const std::filesystem::path& path) {
  if (path.empty()) fail("the ONNX file has an empty name; give one such as model.onnx");
  if (!path.has_extension() || to_lower(path.extension().string()) == ".onnx") return;
  fail(
      "{} does not end in .onnx, the only format that gloam exports; for another, convert that "
      "file with the other format's tools",
      path.string());
}

std::filesystem::path name_for(const std::filesystem::path& weights) {
  const std::string extension = to_lower(weights.extension().native());
  const std::string stem =
      extension == ".weights" || extension == ".onnx" ? weights.stem() : weights.filename();
  // A file from elsewhere may be the one that the model was converted from. The producer's name
  // follows the version of the format.
  std::string start(16, '\0');
  const bool is_taken = is_present(stem + ".onnx") &&
                        std::ifstream(stem + ".onnx").read(start.data(), std::ssize(start)) &&
                        onnx_output.matches({}, start) && start.find("gloam") == std::string::npos;
  return stem + (is_taken || extension == ".onnx" ? "-exported.onnx" : ".onnx");
}

std::int64_t write_model(const ModelSpec& model, const std::filesystem::path& path,
                         const ExportOptions& options) {
  require_onnx_name(path);
  if (is_present(path)) check_output(path, onnx_output);
  const std::string bytes = export_model(model, options);
  if (path.has_parent_path()) create_folder(path.parent_path());
  write_output(path, onnx_output, bytes);
  return std::ssize(bytes);
}

}  // namespace gloam::onnx
