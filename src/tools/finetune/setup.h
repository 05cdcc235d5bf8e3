#pragma once

#include <string>

#include "darknet/model_search.h"
#include "tools/finetune/finetune.h"

namespace gloam::finetune {

/// NAME.run, by which the same command finds its project and its run again. docs/files.md has the
/// format.
struct RunNote {
  /// A checksum of the data, the model and the options that the project was made from. It is empty
  /// for a project of `gloam init`.
  std::string source;
  /// The wishes that the cfg has been planned for. Nothing while it has not been.
  std::optional<std::string> wishes;
  std::uint64_t seed = 0;

  /// A project without the file has been planned, for no wishes.
  static RunNote of(const darknet::TrainingProject& project);
  static std::filesystem::path path_in(const darknet::TrainingProject& project);
  std::string text() const;
};

/// The project that the request names, or that the same data and model have made before, or else a
/// new one.
darknet::TrainingProject set_up_project(const Request& request, Diagnostics& warnings);

}  // namespace gloam::finetune
