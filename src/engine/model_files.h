#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/catalogue.h"
#include "gloam/error.h"

/// From what a user gives as a model to its files. docs/models.md has the rules. Paths are the
/// user's own, and are made portable here.
namespace gloam::engine {

struct ModelFiles {
  /// An ONNX model is both this and the weights.
  std::filesystem::path cfg;
  /// Empty only if they were not required.
  std::filesystem::path weights;
  /// Empty if the model has none.
  std::filesystem::path names;
  /// The .data file of the project, if the model was given as its folder.
  std::filesystem::path data;
  /// The catalogue's name, if the model was given by that alone.
  std::string name;
};

enum class WeightsNeed {
  required,
  /// The caller can make weights up. A cfg then stands for itself, and so does that of a project
  /// that has not been trained.
  optional,
  /// The same, and none are downloaded.
  none,
};

struct FindSettings {
  WeightsNeed weights = WeightsNeed::required;
  /// A model of the catalogue that is for another task is refused before it is downloaded.
  std::optional<CatalogueTask> task;
  /// Its `on_note` is also told which files were found. Its `parts` are chosen here.
  FetchOptions fetch;
};

/// What was given names nothing, or one of the model's files cannot be found.
struct ModelNotFound : Error {
  using Error::Error;
};

/// `model` is a name from the catalogue, a folder, a cfg, weights or an ONNX file. If `weights` are
/// given, it supplies only the cfg. Throws Error, which lists them, if files that differ could each
/// be meant.
ModelFiles find_model(const std::filesystem::path& model, const std::filesystem::path& weights = {},
                      const FindSettings& settings = {});

/// The catalogue's model, whatever the working folder holds.
ModelFiles fetch_model(const CatalogueEntry& entry, const FindSettings& settings = {});

/// The entry that `find_model` takes the word for. Null if there is none of that name, or if the
/// word is also the path of a model.
const CatalogueEntry* catalogue_entry_for(const std::filesystem::path& word);

/// What a path seems to be, by its name or else by its first bytes.
enum class ModelPart {
  none,
  cfg,
  weights,
  onnx,
  foreign,  ///< A model of another framework, such as a .pt file.
};
ModelPart part_of_model(const std::filesystem::path& path);

/// Throws the ModelNotFound for a word that names nothing, with what may have been meant.
[[noreturn]] void fail_no_such_model(const std::filesystem::path& word,
                                     std::optional<CatalogueTask> task = {});

}  // namespace gloam::engine
