#pragma once

#include <filesystem>
#include <optional>
#include <string>

/// Finds the files of a model on the disk from one of them, or from their folder. A function gives
/// an empty path if it finds nothing, and throws Error if it finds several files that differ.
namespace gloam::darknet {

/// Such as a.weights, a.backup, a.conv.29 and a_last.weights.previous.
bool has_weights_name(const std::filesystem::path& path);

/// The file's name without such an ending.
std::string model_stem(const std::filesystem::path& path);

/// `project` is one more folder to look in.
std::filesystem::path cfg_of_weights(const std::filesystem::path& weights,
                                     const std::filesystem::path& project = {});

/// Of a training run, these two give the best weights, or else the final or the last ones.
std::filesystem::path weights_of_cfg(const std::filesystem::path& cfg);
std::filesystem::path weights_in_folder(const std::filesystem::path& folder);

/// The names that training left with the weights, or those that are named after the model, or those
/// of the .data file whose backup folder holds the weights.
std::filesystem::path names_of_model(const std::filesystem::path& cfg,
                                     const std::filesystem::path& weights);

/// The same for two files that the user gave, where names that are named after them come first.
std::filesystem::path names_beside(const std::filesystem::path& cfg,
                                   const std::filesystem::path& weights);

/// The folder's only cfg, or the one that is named after its .data file.
std::filesystem::path cfg_in_folder(const std::filesystem::path& folder);

/// An empty file by which `gloam init` marks the folders that it makes.
constexpr const char* project_marker = ".gloam-project";

/// Of the file that `gloam train` keeps beside a project's .data file.
constexpr const char* run_note_extension = ".run";

/// The files that train a model.
struct TrainingProject {
  /// Nothing unless the folder has a cfg and a .data file that plainly belong together.
  static std::optional<TrainingProject> in(const std::filesystem::path& folder);

  /// What to type into a shell to train it.
  std::string training_command() const;

  std::filesystem::path folder;
  std::filesystem::path data;
  std::filesystem::path cfg;
  /// Empty to train from scratch.
  std::filesystem::path backbone;
};

/// How much of a model a folder holds.
enum class FolderKind {
  other,
  parts,    ///< A cfg or weights, but not both.
  project,  ///< A cfg and a .data file, but no weights yet.
  model,
};
FolderKind kind_of_folder(const std::filesystem::path& folder);

}  // namespace gloam::darknet
