#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gloam/error.h"
#include "gloam/export.h"
#include "gloam/options.h"

namespace gloam {

struct ModelSpec;

namespace detail {
struct ModelAccess;
}

struct LoadOptions {
  /// A file with one class name on each line. If empty, `load` takes the model's own. A class
  /// without a name is called by its number.
  std::filesystem::path names_file;
  /// The names themselves. If there are any, no file of names is read.
  std::vector<std::string> class_names;
  Dialect dialect = Dialect::automatic;
  WarningHandler on_warning;
  /// Is told which files were found for the model, and when a download starts.
  std::function<void(std::string_view message)> on_note;
  /// Is called several times a second during a download. An exception that it throws cancels the
  /// download, and reaches the caller.
  std::function<void(std::int64_t bytes_done, std::int64_t bytes_total)> on_progress;
  /// Draws a bar on standard error during a download, if that is a terminal.
  bool progress_bar = false;
  OnnxOptions onnx;
};

/// What a model does, and so which class runs it.
enum class ModelTask {
  detect,    ///< Detector.
  classify,  ///< Classifier.
  text,      ///< TensorRunner: the input is a vector, as a character RNN's is.
};

/// A network and its weights. It is immutable: copies are cheap and share it, and any
/// number of threads may use it at once.
class GLOAM_API Model {
 public:
  /// `model` is a name from the catalogue, a project's folder, weights, a cfg or an ONNX file: see
  /// docs/models.md. A named model is downloaded at its first use. Throws Error if the model cannot
  /// be found.
  static Model load(const std::filesystem::path& model, const LoadOptions& options = {});

  /// Throws Error if a file is missing or malformed, or if the two do not belong together.
  static Model load(const std::filesystem::path& cfg, const std::filesystem::path& weights,
                    const LoadOptions& options = {});

  /// The same from the files' contents, which need not outlive the call.
  static Model from_memory(std::string_view cfg, std::span<const std::byte> weights,
                           const LoadOptions& options = {});

  /// The same network for images of another size. It shares this model's weights. Throws Error if
  /// the layers do not fit together at that size, or if one, such as [connected], has weights for
  /// only its own.
  Model with_input_size(int width, int height) const;

  ModelTask task() const;

  int input_width() const;
  int input_height() const;
  int input_channels() const;

  /// One for each class, by class id.
  std::span<const std::string> class_names() const;

  /// The sorted ids of the classes with these names, for `DetectOptions::classes`. Throws Error for
  /// a name that the model does not have.
  std::vector<int> class_ids(const std::vector<std::string>& names) const;

 private:
  friend struct detail::ModelAccess;
  explicit Model(std::shared_ptr<const ModelSpec> spec) : spec_(std::move(spec)) {}

  std::shared_ptr<const ModelSpec> spec_;
};

/// For gloam's own use: between the public handle and the engine's description of a model.
struct detail::ModelAccess {
  static const std::shared_ptr<const ModelSpec>& spec(const Model& model) { return model.spec_; }
  static std::shared_ptr<const ModelSpec> take(Model model) { return std::move(model.spec_); }
};

}  // namespace gloam
