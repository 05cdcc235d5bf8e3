#pragma once

#include <optional>
#include <string>

#include "frontends/cli/model_arguments.h"
#include "tools/debug/debug.h"

namespace gloam::cli {

/// The arguments with which the debugging commands name a network and what to run it on.
class DebugArguments {
 public:
  struct Form {
    /// With one, the command makes up an input of about that many pixels across, and random
    /// weights. Without one it takes [INPUT].
    std::optional<int> side;
    bool takes_input = true;
    /// The default, or 0 for one that suits training.
    int batch = 0;
  };

  /// Declares MODEL and its flags.
  DebugArguments(CommandLine& line, const Form& form);
  DebugArguments(const DebugArguments&) = delete;
  DebugArguments& operator=(const DebugArguments&) = delete;

  // Call these once the line is parsed.

  /// For a folder that `trace --dump` or a port has written.
  void take_input_from(const std::filesystem::path& folder);
  SharedModel load_model();
  debug::Debugger load();

  // And these once the model is loaded.

  /// The input's shape, and where it and the weights come from.
  std::string describe(const debug::Debugger& debugger) const;
  std::string cfg() const { return files_.cfg; }
  const debug::DebugOptions& options() const { return options_; }

 private:
  ModelChoice choice_;
  engine::ModelFiles files_;
  Dialect dialect_ = Dialect::automatic;
  std::optional<Size> size_;
  OnnxOptions onnx_;
  std::string input_;
  std::string named_input_;
  int default_batch_;
  debug::DebugOptions options_;
};

}  // namespace gloam::cli
