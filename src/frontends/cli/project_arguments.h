#pragma once

#include <filesystem>
#include <string>

#include "frontends/cli/command_line.h"
#include "tools/project/project.h"

/// What `init` and `train` share.
namespace gloam::cli {

/// Declares --output, --names, --layout and --valid.
class ProjectArguments {
 public:
  explicit ProjectArguments(CommandLine& line);
  ProjectArguments(const ProjectArguments&) = delete;
  ProjectArguments& operator=(const ProjectArguments&) = delete;

  /// Once the line is parsed. Throws UsageError.
  project::ProjectOptions options() const;

 private:
  std::string output_;
  std::string names_;
  std::optional<project::DatasetFormat> format_;
  float valid_share_ = -1;
};

void print_dataset(const project::DatasetSummary& set, std::uint64_t seed);

/// The command that runs a model on a photo.
std::string command_to_try(const std::filesystem::path& model, bool detects);

}  // namespace gloam::cli
