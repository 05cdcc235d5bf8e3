#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "darknet/model.h"
#include "engine/model_files.h"
#include "model/model_spec.h"

/// The one way from a model's files to a ModelSpec, and the only part of the engine that knows
/// Darknet's formats and dialects. An ONNX file stands for both the cfg and the weights. Paths are
/// the user's own, and are made portable here.
namespace gloam::engine {

/// What the caller will do with a model, which decides what it needs besides the network.
enum class Use {
  /// To detect or classify. Every class gets a name, and a guessed dialect that changes the results
  /// is reported.
  results,
  /// To write it in another format. It gets names only if its outputs can be classes.
  exporting,
  /// To run it on tensors, or to measure it. It gets no names.
  tensors,
  /// To look inside it as it runs on an image. It gets no names.
  tracing,
};

/// Class names come from the first of these that there is:
///
/// 1. `names`;
/// 2. `file`;
/// 3. the model's own file, as darknet/model_search.h finds it;
/// 4. an ONNX file's metadata, or the catalogue;
/// 5. the file that `fallback` gives;
/// 6. the classes' numbers.
struct NameSources {
  std::vector<std::string> names;
  std::filesystem::path file;
  /// Is told the number of classes, and may return an empty path.
  std::function<std::filesystem::path(int classes)> fallback;
};

struct LoadSettings {
  Use use = Use::results;
  Dialect dialect = Dialect::automatic;
  /// In place of the cfg's width and height.
  std::optional<Size> size;
  NameSources names;
  /// In place of that of each [softmax].
  std::optional<float> temperature;
  WarningHandler on_warning;
  OnnxOptions onnx;
};

/// Throws Error if a file is missing or malformed, or if the two do not belong together.
SharedModel load_model(const std::filesystem::path& cfg, const std::filesystem::path& weights,
                       const LoadSettings& settings = {});
SharedModel load_model(const ModelFiles& files, const LoadSettings& settings = {});

/// The same from the files' contents, which need not outlive the call.
SharedModel load_from_memory(std::string_view cfg, std::span<const std::byte> weights,
                             const LoadSettings& settings = {});

/// A model without parameters, which can be measured but not run.
SharedModel load_structure(const std::filesystem::path& cfg, const LoadSettings& settings = {});

/// A model with made-up parameters, for timing.
SharedModel load_untrained(const std::filesystem::path& cfg, const LoadSettings& settings = {});

/// The same model for images of another size. It shares the parameters. Throws Error if the layers
/// do not fit together at that size, or if one has weights for only its own.
SharedModel with_input_size(const ModelSpec& model, Size size);

/// The text of a model's cfg, which for an ONNX file is its translation's.
TextFile cfg_text(const ModelFiles& files, const LoadSettings& settings);

/// Writes an ONNX model as STEM.cfg, STEM.weights and, if its classes have names, STEM.names, and
/// returns those paths. Throws Error, and writes nothing, if one exists with other contents.
std::vector<std::filesystem::path> convert_onnx(const std::filesystem::path& model,
                                                const std::filesystem::path& stem,
                                                const LoadSettings& settings);

// Training and the debugging tools read their own options from the cfg, so they work with a
// darknet::Model, and these convert between the two.

/// A spec of `model` with other parameters, which are borrowed and not copied. Without `names`, the
/// classes have none.
SharedModel spec_of(const darknet::Model& model, std::span<const float> parameters,
                    std::vector<std::string> names = {});

/// The cfg, conventions and network behind a spec. Its own `parameters` are empty.
const darknet::Model& darknet_model(const ModelSpec& model);

/// What `load_model` reads, or if `weights` is empty, what `load_structure` does.
darknet::Model read_darknet_model(const std::filesystem::path& cfg,
                                  const std::filesystem::path& weights,
                                  const LoadSettings& settings);

/// The same, where layers that the weights lack, or all if there are none, start from the seed.
darknet::Model read_darknet_model_to_train(const std::filesystem::path& cfg,
                                           const std::filesystem::path& weights,
                                           const LoadSettings& settings, std::uint64_t seed);

}  // namespace gloam::engine
