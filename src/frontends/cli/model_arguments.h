#pragma once

#include <optional>
#include <string>

#include "darknet/cfg.h"
#include "engine/loader.h"
#include "frontends/cli/command_line.h"
#include "frontends/cli/darknet/built_in_sets.h"
#include "frontends/cli/model_choice.h"
#include "gloam/model.h"

namespace gloam::cli {

enum class Task { detection, classification };

std::vector<std::string> backend_names();
std::optional<Backend> backend_called(std::string_view name);

void declare_dialect(CommandLine& line, Dialect& dialect);
void declare_size(CommandLine& line, std::optional<Size>& size);
void declare_onnx_options(CommandLine& line, OnnxOptions& options, bool takes_images = true);
/// All three of those.
void declare_loading(CommandLine& line, engine::LoadSettings& settings);
void declare_backend(CommandLine& line, const std::string& name, Backend& backend,
                     const std::string& help);
void declare_run_options(CommandLine& line, RunOptions& options);

/// Throws UsageError if the flag names a layer that the cfg does not have.
void require_layer(const Network& network, const std::string& cfg, std::string_view flag,
                   int layer);

/// For a command that needs no class names. It prints the loader's warnings.
engine::LoadSettings tensor_settings(Dialect dialect = Dialect::automatic,
                                     std::optional<Size> size = {});

/// Warns that the classes have no names, and says how to give them some.
void warn_of_numbered_classes(const std::string& cfg);

/// The arguments that name a model and say how to run it, for commands that take images.
class ModelArguments {
 public:
  /// Declares [MODEL] and its flags, or for one of Darknet's commands [DATA] CFG WEIGHTS.
  ModelArguments(CommandLine& line, Task task, bool takes_data_file);
  /// For one of gloam's commands that takes a model of either task, and so has no default.
  explicit ModelArguments(CommandLine& line);
  ModelArguments(const ModelArguments&) = delete;
  ModelArguments& operator=(const ModelArguments&) = delete;

  /// For `yolo` and `coco`: the set stands in for a .data file whose `valid` is this list.
  void use(const BuiltInSet& set, std::string_view list = {});
  /// For a command that prints no class's name.
  void do_without_names() { needs_names_ = false; }

  /// Call once the line is parsed.
  SharedModel load_model();

  const std::string& weights() const { return weights_; }
  /// Once loaded.
  const engine::ModelFiles& files() const { return files_; }
  const RunOptions& run_options() const { return run_; }
  RunOptions& run_options() { return run_; }
  bool may_show() const { return !dont_show_; }
  /// The .data file that was given, once loaded.
  const std::optional<darknet::Section>& data() const { return data_; }
  /// With the `top` of the flag if it is not 0, or else that of the .data file.
  ClassifyOptions classify_options(int top) const;

 private:
  void declare_flags(CommandLine& line, bool takes_data_file);
  void check_order() const;
  engine::NameSources name_sources(Diagnostics& warnings) const;

  const CommandLine& line_;
  Task task_ = Task::detection;
  std::optional<ModelChoice> choice_;
  engine::ModelFiles files_;
  std::string data_path_;
  std::string cfg_;
  std::string weights_;
  std::string names_;
  std::vector<std::string> built_in_names_;
  bool needs_names_ = true;
  Dialect dialect_ = Dialect::automatic;
  std::optional<Size> size_;
  OnnxOptions onnx_;
  RunOptions run_;
  bool dont_show_ = false;
  std::optional<darknet::Section> data_;
};

}  // namespace gloam::cli
