#include "base/file.h"
#include "base/limits.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_arguments.h"
#include "darknet/names.h"
#include "export/onnx.h"

namespace gloam::cli {
namespace {

/// Only a detector's classes are numbered for want of names: other networks may have no classes.
std::vector<std::string> names_to_export(const darknet::Network& network, const std::string& cfg,
                                         const std::string& given, const std::string& output) {
  const int classes = network.classes();
  const bool detects = !network.heads.empty();
  if (classes > limits::classes) {
    if (given.empty() && !detects) return {};
    fail_at({cfg}, "the network has {} classes, more than the limit of {}", classes,
            limits::classes);
  }

  Warnings warnings(print_warning);
  const std::optional<std::filesystem::path> file =
      given.empty() ? darknet::names_beside(portable_path(cfg), warnings) : portable_path(given);
  std::vector<std::string> names;
  if (file) {
    refuse_to_overwrite(file->string(), output);
    names = darknet::read_names(*file, classes, warnings);
  } else if (detects) {
    warnings.add({},
                 "classes are numbered; to name them give --names FILE, or put {} beside the cfg",
                 portable_path(cfg).filename().replace_extension(".names").string());
    names = darknet::numbered_names(classes);
  }
  warnings.summarize();
  return names;
}

void refuse_to_overwrite_trees(const darknet::Cfg& cfg, const std::string& output) {
  for (const darknet::Section& layer : cfg.layers) {
    const bool reads_tree = layer.name() == "softmax" || layer.name() == "region";
    if (const auto tree = reads_tree ? layer.file("tree") : std::nullopt) {
      refuse_to_overwrite(tree->string(), output);
    }
  }
}

}  // namespace

int export_onnx(CommandLine& line) {
  std::string cfg;
  std::string weights;
  std::string output;
  std::string names;
  Dialect dialect = Dialect::automatic;
  std::optional<Size> size;
  onnx::ExportOptions options;
  line.required("CFG", cfg, "The network");
  line.required("WEIGHTS", weights, "Its weights");
  line.path("output", output, "The .onnx file to write");
  line.flag("raw", options.is_raw, "Give the inputs of the heads, in place of boxes and scores");
  line.flag("dynamic_batch", options.has_dynamic_batch, "Take any number of samples, and not 1");
  line.path("names", names, "Class names (default: the .names file beside the cfg)");
  declare_dialect(line, dialect);
  declare_size(line, size);
  RunOptions unused;
  declare_run_options(line, unused);
  line.parse();
  if (output.empty()) throw UsageError("--output is required; see `gloam export --help`");
  for (const std::string& input : {cfg, weights}) refuse_to_overwrite(input, output);
  onnx::require_room(InputFile(portable_path(weights)).size(), {weights});

  const darknet::Model model = load_darknet_model(cfg, weights, dialect, size);
  refuse_to_overwrite_trees(model.cfg, output);
  options.class_names = names_to_export(model.network, cfg, names, output);
  const std::string bytes = onnx::export_model(model, options);

  const std::filesystem::path destination = portable_path(output);
  if (destination.has_parent_path()) create_folder(destination.parent_path());
  write_file(destination, bytes);
  print_note(fmt::format("Wrote {} ({})", output, format_bytes(std::ssize(bytes))));
  return 0;
}

}  // namespace gloam::cli
