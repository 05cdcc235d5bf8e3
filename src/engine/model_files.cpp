#include "engine/model_files.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <vector>

#include "core/base/file.h"
#include "core/base/secrets.h"
#include "core/base/text.h"
#include "darknet/data_files.h"
#include "darknet/model_search.h"
#include "darknet/weights.h"
#include "media/image/images.h"
#include "media/video/video.h"
#include "onnx/reader.h"

namespace gloam::engine {
namespace {

namespace fs = std::filesystem;
using darknet::FolderKind;
using darknet::TrainingProject;

constexpr auto foreign_extensions = std::to_array<std::string_view>(
    {".pt", ".pth", ".ckpt", ".safetensors", ".torchscript", ".engine", ".tflite", ".pb", ".h5",
     ".keras", ".mlmodel", ".mlpackage", ".caffemodel"});

std::string extension_of(const fs::path& path) {
  return to_lower(path.extension().native());
}

bool has_foreign_extension(const fs::path& path) {
  return std::ranges::count(foreign_extensions, extension_of(path)) > 0;
}

bool is_a_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

/// Empty unless it is a regular file, since reading the start of a pipe would lose it.
std::string first_bytes_of(const fs::path& path) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return {};
  std::string start(std::size_t{1} << 14, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), std::ssize(start));
  start.resize(file.gcount());
  return start;
}

void tell(const FindSettings& settings, const std::string& note) {
  if (settings.fetch.on_note) settings.fetch.on_note(note);
}

[[noreturn]] void fail_to_find(const fs::path& subject, const std::string& problem) {
  throw ModelNotFound(Location{without_secrets(subject.native())}, problem);
}

/// Such as yolov8n, yolo11s-cls, yolov5su and rtdetr-l.
bool is_ultralytics_name(std::string_view name) {
  if (name.starts_with("rtdetr") || name.starts_with("yoloe-")) return true;
  if (!name.starts_with("yolo")) return false;
  name.remove_prefix(name.starts_with("yolov") ? 5 : 4);
  const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
  const double version = parse_number(name.substr(0, digits)).value_or(0);
  return version >= 5 && version != 7;
}

/// The way from a model that gloam cannot run to one that it can.
std::string alternative_to(const fs::path& word, std::optional<CatalogueTask> task) {
  const std::string stem = to_lower(word.stem().native());
  const CatalogueEntry* entry = find_in_catalogue(stem);
  if (!entry || (task && entry->task != *task)) {
    const bool classifies = stem.ends_with("-cls");
    entry =
        &default_model(task.value_or(classifies ? CatalogueTask::classify : CatalogueTask::detect));
  }
  return fmt::format(
      "export it to ONNX and give that file, or give {} in its place, or another that `gloam "
      "models` lists",
      entry->name);
}

[[noreturn]] void fail_foreign(const fs::path& path, std::optional<CatalogueTask> task) {
  for (const char* const extension : {".onnx", ".weights"}) {
    if (const fs::path other = fs::path(path).replace_extension(extension); is_present(other)) {
      fail_at({path.string()}, "gloam cannot run this format; give {} in its place",
              other.string());
    }
  }
  fail_at({without_secrets(path.native())},
          "this is a model of another framework, such as PyTorch; {}", alternative_to(path, task));
}

bool has_model_name(const fs::path& path) {
  return darknet::has_weights_name(path) || extension_of(path) == ".cfg" ||
         onnx::has_onnx_name(path);
}

/// The file or folder beside an absent one of which its name is a slip.
std::optional<fs::path> likely_neighbour(const fs::path& absent) {
  const fs::path path = absent.has_filename() ? absent : absent.parent_path();
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator item("." / path.parent_path(), error), end; !error && item != end;
       item.increment(error)) {
    const fs::path name = item->path().filename();
    if (name == path.filename()) continue;  // a broken link
    const bool is_part = has_model_name(name);
    if (is_part && name.stem() == path.filename()) return path.parent_path() / name;
    if (std::error_code ignored; is_part || item->is_directory(ignored)) names.push_back(name);
  }
  const std::vector<std::string_view> candidates(names.begin(), names.end());
  const std::optional<std::string_view> meant = likely_meant(path.filename().native(), candidates);
  return meant ? std::optional(path.parent_path() / *meant) : std::nullopt;
}

void require_model_file(const fs::path& path, const FindSettings& settings) {
  if (has_foreign_extension(path) && part_of_model(path) == ModelPart::foreign) {
    fail_foreign(path, settings.task);
  }
  if (!is_present(path)) fail_no_such_model(path, settings.task);
}

CachedModel fetch_parts(const CatalogueEntry& entry, std::vector<std::string> parts,
                        const FindSettings& settings) {
  if (settings.task && entry.task != *settings.task) {
    const bool detects = entry.task == CatalogueTask::detect;
    fail("{} is a {}; use `gloam {}`, or a {} such as {}", entry.name,
         detects ? "detector" : "classifier", task_word(entry.task),
         detects ? "classifier" : "detector", default_model(*settings.task).name);
  }
  FetchOptions options = settings.fetch;
  options.parts = std::move(parts);
  return fetch(entry, options);
}

fs::path require_cfg_of(const fs::path& weights, const fs::path& project) {
  if (fs::path cfg = darknet::cfg_of_weights(weights, project); !cfg.empty()) return cfg;
  const darknet::WeightsFile throws_if_not_weights(weights);
  const std::string stem = darknet::model_stem(weights);
  if (const CatalogueEntry* const entry = find_in_catalogue(stem)) {
    fail_to_find(weights, fmt::format("there is no cfg beside these weights; for the published "
                                      "one, give the name {} before them",
                                      entry->name));
  }
  fail_to_find(weights, fmt::format("there is no cfg for these weights; give it too, or put it "
                                    "beside them as {}.cfg",
                                    stem));
}

ModelFiles model_of_weights(const fs::path& weights, const FindSettings& settings) {
  const fs::path cfg = require_cfg_of(weights, {});
  tell(settings, fmt::format("Using {} with {}", weights.string(), cfg.string()));
  return {cfg, weights, darknet::names_of_model(cfg, weights)};
}

ModelFiles model_of_cfg(const fs::path& cfg, const FindSettings& settings) {
  if (settings.weights != WeightsNeed::required) {
    const fs::path beside = fs::path(cfg).replace_extension(".weights");
    if (settings.weights == WeightsNeed::optional && is_present(beside)) {
      tell(settings,
           fmt::format("A cfg alone has no trained weights; to use {}, give that in its place",
                       beside.string()));
    }
    return {cfg, {}, darknet::names_of_model(cfg, {})};
  }
  const fs::path weights = darknet::weights_of_cfg(cfg);
  if (!weights.empty()) {
    tell(settings, fmt::format("Using {} with {}", weights.string(), cfg.string()));
    return {cfg, weights, darknet::names_of_model(cfg, weights)};
  }
  Diagnostics ignored;
  darknet::read_cfg(cfg, ignored);  // it may be no cfg at all
  std::string fix =
      fmt::format("give them too, or put them beside it as {}.weights", cfg.stem().string());
  const std::optional<TrainingProject> project = TrainingProject::in(cfg.parent_path());
  if (const CatalogueEntry* const entry = find_in_catalogue(cfg.stem().native())) {
    fix += fmt::format("; for the published model, give the name {} in its place", entry->name);
  } else if (project && project->cfg.filename() == cfg.filename()) {
    fix = "give them too, or train them with: " + project->training_command();
  }
  fail_to_find(cfg, "there are no weights for this cfg; " + fix);
}

ModelFiles model_of_folder(const fs::path& folder, const FindSettings& settings) {
  const std::optional<TrainingProject> project = TrainingProject::in(folder);
  const fs::path data = project ? project->data : fs::path();
  const FolderKind kind = darknet::kind_of_folder(folder);
  if (kind == FolderKind::model) {
    const fs::path weights = darknet::weights_in_folder(folder);
    const fs::path cfg = require_cfg_of(weights, folder);
    tell(settings, settings.weights == WeightsNeed::none
                       ? "Using " + cfg.string()
                       : fmt::format("Using {} with {}", weights.string(), cfg.string()));
    return {cfg, weights, darknet::names_of_model(cfg, weights), data};
  }
  if (settings.weights != WeightsNeed::required) {
    if (const fs::path cfg = darknet::cfg_in_folder(folder); !cfg.empty()) {
      tell(settings, fmt::format("Using {}, which has no trained weights", cfg.string()));
      return {cfg, {}, darknet::names_of_model(cfg, {}), data};
    }
  }
  if (project) {
    fail_to_find(folder, "this project has no trained weights yet; train it with: " +
                             project->training_command());
  }
  if (const fs::path weights = darknet::weights_in_folder(folder); !weights.empty()) {
    require_cfg_of(weights, folder);
  }
  fail_to_find(folder, kind == FolderKind::other
                           ? "this folder holds no model; give a project's folder, a cfg, weights, "
                             "or a name that `gloam models` lists"
                           : "this folder has a cfg, but no weights for it; give both files");
}

/// For a file that is neither a cfg nor weights, where its name tells what it is.
void reject_other_file(const fs::path& path) {
  const std::string extension = extension_of(path);
  if (media::has_image_extension(path) || media::has_video_extension(path)) {
    fail_at({path.string()}, "this is {}, not a model; name the model first, such as {}",
            media::has_image_extension(path) ? "an image" : "a video",
            default_model(CatalogueTask::detect).name);
  }
  if (extension == ".state" && darknet::has_weights_name(path.stem())) {
    fail_at({path.string()}, "this is the state of a training run; give {} in its place",
            fs::path(path).replace_extension().string());
  }
  if (extension == ".data" || extension == ".names" || extension == ".files") {
    fail_at({path.string()},
            "this is a {} file, not a model; give the project's folder, or its cfg or weights",
            extension);
  }
}

ModelFiles model_of_two(const fs::path& model, const fs::path& weights,
                        const FindSettings& settings) {
  const CatalogueEntry* const entry = catalogue_entry_for(model);
  if (!entry) require_model_file(model, settings);
  require_model_file(weights, settings);
  if (model != weights && (entry ? entry->is_onnx() : onnx::has_onnx_name(model))) {
    fail_at({model.string()}, "an ONNX model has its own weights; give it without {}",
            weights.string());
  }
  if (model != weights && onnx::has_onnx_name(weights)) {
    fail_at({weights.string()}, "an ONNX model has its own network; give it without {}",
            model.string());
  }
  ModelFiles files{model, weights};
  if (entry) {
    files.cfg = fetch_parts(*entry, {"cfg", "names"}, settings).file("cfg");
  } else if (is_a_folder(model)) {
    const fs::path own = darknet::cfg_of_weights(weights, model);
    files.cfg = own.empty() ? darknet::cfg_in_folder(model) : own;
    if (files.cfg.empty()) fail_to_find(model, "this folder has no cfg; give the cfg itself");
    if (const auto project = TrainingProject::in(model)) files.data = project->data;
    tell(settings, fmt::format("Using {} with {}", weights.string(), files.cfg.string()));
    files.names = darknet::names_of_model(files.cfg, weights);
    return files;
  }
  files.names = darknet::names_beside(files.cfg, weights);
  return files;
}

}  // namespace

ModelPart part_of_model(const fs::path& path) {
  if (media::has_image_extension(path)) return ModelPart::none;
  if (is_a_folder(path)) {
    return extension_of(path) == ".mlpackage" ? ModelPart::foreign : ModelPart::none;
  }
  if (extension_of(path) == ".cfg") return ModelPart::cfg;
  if (onnx::has_onnx_name(path)) return ModelPart::onnx;
  if (darknet::has_weights_name(path)) return ModelPart::weights;
  const std::string start = first_bytes_of(path);
  // Weights start with the two small 32-bit numbers of their version.
  if (start.size() > darknet::old_weights_header_bytes &&
      (start[2] | start[3] | start[6] | start[7]) == 0) {
    return ModelPart::weights;
  }
  if (has_foreign_extension(path)) return ModelPart::foreign;
  const bool is_cfg =
      start.find("[net") != std::string::npos && start.find('\0') == std::string::npos;
  return is_cfg ? ModelPart::cfg : ModelPart::none;
}

const CatalogueEntry* catalogue_entry_for(const fs::path& word) {
  const CatalogueEntry* const entry = find_in_catalogue(word.native());
  if (!entry || !is_present(word)) return entry;
  if (!is_a_folder(word)) return part_of_model(word) == ModelPart::none ? entry : nullptr;
  const FolderKind kind = darknet::kind_of_folder(word);
  return kind == FolderKind::model || kind == FolderKind::project ? nullptr : entry;
}

void fail_no_such_model(const fs::path& word, std::optional<CatalogueTask> task) {
  const std::string shown = without_secrets(word.native());
  const std::string name = to_lower(word.filename().native());
  const bool is_part = has_model_name(word);
  const bool is_bare = !word.has_parent_path();
  if (shown.find("://") != std::string::npos) {
    throw ModelNotFound(fmt::format(
        "{} is an address; download the model first, or give a name that `gloam models` lists",
        shown));
  }
  if (has_foreign_extension(word)) fail_foreign(word, task);
  const std::optional<fs::path> neighbour = likely_neighbour(word);
  if (is_bare && !is_part && !neighbour && is_ultralytics_name(name)) {
    throw ModelNotFound(fmt::format("{} is one of Ultralytics' models; {}", excerpt(shown),
                                    alternative_to(word, task)));
  }

  std::string hint;
  const fs::path last = (word.has_filename() ? word : word.parent_path()).filename();
  const std::string stem = onnx::has_onnx_name(word) ? word.stem().string()
                           : is_part                 ? darknet::model_stem(word)
                                                     : last.string();
  if (const CatalogueEntry* const entry = find_in_catalogue(stem); entry && (is_part || !is_bare)) {
    hint = fmt::format("for the published model, give only its name, {}", entry->name);
  } else if (neighbour) {
    hint = fmt::format("did you mean {}?", neighbour->string());
  } else if (onnx::has_onnx_name(word) && is_ultralytics_name(name)) {
    hint = "gloam does not download Ultralytics' models, so " + alternative_to(word, task);
  } else if (is_bare) {
    hint = catalogue_hint(stem);
  }
  if (is_bare && !is_part && !media::has_image_extension(word)) {
    throw ModelNotFound(
        fmt::format("there is no model, file or folder called '{}'; {}", excerpt(shown), hint));
  }
  try {
    const InputFile says_why(word);
  } catch (const Error& error) {
    throw ModelNotFound(with_suffix(error, hint.empty() ? "" : "; " + hint).diagnostics());
  }
  throw ModelNotFound(fmt::format("{} has only just appeared; try again", shown));
}

ModelFiles fetch_model(const CatalogueEntry& entry, const FindSettings& settings) {
  if (entry.is_onnx()) {
    const fs::path file = fetch_parts(entry, {}, settings).file("onnx");
    return {.cfg = file, .weights = file, .name = entry.name};
  }
  if (settings.weights == WeightsNeed::none) {
    return {.cfg = fetch_parts(entry, {"cfg"}, settings).file("cfg"), .name = entry.name};
  }
  const CachedModel cached = fetch_parts(entry, {}, settings);
  const fs::path cfg = cached.file("cfg");
  const fs::path weights = cached.file("weights");
  return {.cfg = cfg,
          .weights = weights,
          .names = darknet::names_beside(cfg, weights),
          .name = entry.name};
}

ModelFiles find_model(const fs::path& model, const fs::path& weights,
                      const FindSettings& settings) {
  if (model.empty()) throw ModelNotFound("the model's name or path is empty");
  const fs::path path = portable_path(model.native());
  if (!weights.empty()) return model_of_two(path, portable_path(weights.native()), settings);
  if (const CatalogueEntry* const entry = catalogue_entry_for(path)) {
    return fetch_model(*entry, settings);
  }
  require_model_file(path, settings);
  if (is_a_folder(path)) return model_of_folder(path, settings);
  const ModelPart part = part_of_model(path);
  if (part == ModelPart::onnx) return model_of_two(path, path, settings);
  if (part == ModelPart::weights) return model_of_weights(path, settings);
  if (part == ModelPart::none) reject_other_file(path);
  // The reader of cfgs says what else the file is.
  return model_of_cfg(path, settings);
}

}  // namespace gloam::engine
