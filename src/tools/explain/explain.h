#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/model_spec.h"
#include "tools/debug/debug.h"

/// Works one layer out with a model's own numbers. Every value comes from the graph, the kernels
/// and the losses that run the model. docs/commands.md has the keys of the JSON.
namespace gloam::explain {

struct Options {
  int layer = 0;
  /// With an input, the explanation has real values.
  debug::DebugOptions subject;
  /// A label file, for a head.
  std::filesystem::path labels;
  /// The position to show. Its last number is along the layer's last axis, and any axes that it
  /// leaves out at the front are at 0.
  std::vector<int> at;
  /// The images that training has seen, in place of the count in the weights.
  std::optional<std::uint64_t> seen;
  /// A PNG file to draw the layer in.
  std::filesystem::path figure;
  RunOptions run;
};

struct Explanation {
  /// For people. It stays short, whatever the layer's size.
  std::string text;
  std::string json;
};

/// Thrown for options that do not fit the layer. The message gives the valid range.
struct BadRequest : Error {
  using Error::Error;
};

/// The model needs no weights.
Explanation explain(const SharedModel& model, const Options& options,
                    const WarningHandler& on_warning);

}  // namespace gloam::explain
