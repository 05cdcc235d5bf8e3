#include "core/base/file.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "engine/loader.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/model_arguments.h"
#include "onnx/onnx.h"
#include "onnx/reader.h"

namespace gloam::cli {
int export_onnx(CommandLine& line) {
  std::string output;
  std::string names;
  engine::LoadSettings settings{.use = engine::Use::exporting, .on_warning = print_warning};
  onnx::ExportOptions options;
  const ModelChoice choice(line);
  line.path("output", output, "The .onnx file to write (default: the model's name, here)");
  line.flag("raw", options.is_raw, "Give the inputs of the heads, in place of boxes and scores");
  line.flag("dynamic_batch", options.has_dynamic_batch, "Take any number of samples, and not 1");
  line.path("names", names, "Class names, in place of the model's own");
  declare_loading(line, settings);
  line.parse();
  std::filesystem::path destination = portable_path(output);
  try {
    if (!output.empty()) onnx::require_onnx_name(destination);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--output {}", error.what()));
  }
  if (is_present(destination)) check_output(destination, onnx::onnx_output);
  const engine::ModelFiles files = choice.find();
  if (output.empty()) destination = onnx::name_for(files.weights);
  note_input(files.weights);
  onnx::require_room(InputFile(files.weights).size(), {files.weights});

  settings.names.file = names;
  const SharedModel model = engine::load_model(files, settings);
  if (model->is_detector() && model->classes.are_numbers) warn_of_numbered_classes(files.cfg);
  const std::int64_t bytes = onnx::write_model(*model, destination, options);
  print_note(fmt::format("Wrote {} ({})", destination.string(), format_bytes(bytes)));
  return 0;
}

int convert(CommandLine& line) {
  std::string output;
  std::string names;
  engine::LoadSettings settings{.use = engine::Use::exporting, .on_warning = print_warning};
  const ModelChoice choice(line);
  line.path("output", output,
            "The files' path, without an ending (default: the model's name, here)");
  line.path("names", names, "Class names, in place of the model's own");
  declare_onnx_options(line, settings.onnx);
  line.parse();
  const engine::ModelFiles files = choice.find();
  if (!onnx::has_onnx_name(files.cfg)) {
    fail_at({files.cfg},
            "this model is a cfg and weights already; `gloam export` writes it as ONNX");
  }
  std::filesystem::path stem = portable_path(output);
  if (std::error_code absent; !stem.has_filename() || std::filesystem::is_directory(stem, absent)) {
    stem /= files.cfg.stem();
  } else if (has_extension(output, ".cfg") || has_extension(output, ".weights")) {
    stem.replace_extension();
  }
  settings.names.file = names;
  for (const std::filesystem::path& path : engine::convert_onnx(files.cfg, stem, settings)) {
    print_note("Wrote " + path.string());
  }
  return 0;
}

}  // namespace gloam::cli
