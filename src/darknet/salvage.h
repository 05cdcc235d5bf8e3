#pragma once

#include <optional>
#include <string>
#include <vector>

#include "darknet/lower.h"

/// Reading a cfg past its errors, so that all of them can be told at once. `parse_cfg` and `lower`
/// are these same functions, but throw if there is any.
namespace gloam::darknet {

struct SalvagedCfg {
  /// A misspelt name or word is taken for the nearest one. A section that is like none, and a
  /// malformed number, stay as they are. Without a [net], that has no keys and no line.
  Cfg cfg;
  std::vector<std::string> errors;
};

/// Throws Error only for a file that is no cfg at all, or past a limit.
SalvagedCfg salvage_cfg(const TextFile& file, Warnings& warnings);

struct SalvagedNetwork {
  Network network;
  /// Without those that only follow from another.
  std::vector<std::string> errors;
  /// Whether the input or a layer was replaced by one of some arbitrary shape.
  bool has_stand_ins = false;
};

SalvagedNetwork salvage_network(const Cfg& cfg, const std::optional<Shape>& input,
                                const Conventions& conventions, Warnings& warnings,
                                const Regime& regime = {});

}  // namespace gloam::darknet
