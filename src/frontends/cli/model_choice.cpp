#include "frontends/cli/model_choice.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "core/base/file.h"
#include "core/base/text.h"
#include "darknet/model_search.h"
#include "engine/folder_search.h"
#include "frontends/cli/console.h"
#include "media/image/images.h"
#include "media/video/video.h"

namespace gloam::cli {
namespace {

namespace fs = std::filesystem;
using darknet::FolderKind;
using engine::ModelPart;

bool names_a_folder(const std::string& word) {
  std::error_code absent;
  return fs::is_directory(portable_path(word), absent);
}

/// Whether it is a file, a folder, a camera or a stream.
bool names_something(const std::string& word) {
  const media::VideoAddress address = media::VideoAddress::parse(word);
  return address.kind != media::VideoAddress::Kind::file || is_present(address.text) ||
         is_present(portable_path(word));
}

/// A word that names nothing is a mistyped model, unless it is plainly a mistyped input.
bool may_be_mistyped_model(const std::string& word) {
  return !word.empty() && !names_something(word) && !media::has_image_extension(word) &&
         !media::has_video_extension(word) && !has_extension(word, ".npy");
}

/// Throws Error unless it has an image or a video, at any depth.
void require_images_in(const std::string& folder) {
  engine::search_folder(portable_path(folder),
                        {.takes_videos = true, .on_unreadable = [](std::string_view) {}});
}

bool has_images_anywhere(const std::string& folder) {
  try {
    require_images_in(folder);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Not in its subfolders, and apart from those that gloam leaves in a project.
bool has_photos(const std::string& folder) {
  std::error_code error;
  for (fs::directory_iterator item(portable_path(folder), error), end; !error && item != end;
       item.increment(error)) {
    const std::string name = item->path().filename();
    const bool is_gloams = name == "chart.png" || name.starts_with("chart_") ||
                           name.starts_with("contact_sheet") || name.starts_with("predictions") ||
                           name == "visualize.png";
    if (!is_gloams && (media::has_image_extension(name) || media::has_video_extension(name))) {
      return true;
    }
  }
  return false;
}

/// Such as an archive. Labels and notes do not count, since a wildcard finds them among images.
bool is_file_of_other_kind(const std::string& word) {
  const fs::path path = portable_path(word);
  const auto is_its_extension = [&](std::string_view extension) {
    return has_extension(word, extension);
  };
  if (std::error_code absent;
      !fs::is_regular_file(path, absent) || media::has_image_extension(path) ||
      media::is_video(word) ||
      std::ranges::any_of(words_in(".txt .json .xml .csv .md"), is_its_extension)) {
    return false;
  }
  std::string start(64, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return !media::image_output.matches(path, start);
}

/// For a word that is neither a cfg nor weights. `leads` if it is the first of several.
bool stands_for_model(const std::string& word, bool leads) {
  if (engine::find_in_catalogue(word)) return true;
  if (!names_a_folder(word)) return may_be_mistyped_model(word);
  const fs::path folder = portable_path(word);
  switch (darknet::kind_of_folder(folder)) {
    case FolderKind::other: return false;
    case FolderKind::model: return true;
    case FolderKind::project:
      if (leads || is_present(folder / darknet::project_marker)) return true;
      break;
    case FolderKind::parts: break;
  }
  // A data set may happen to hold a cfg.
  return !has_images_anywhere(word);
}

ModelPart part_of(const std::string& word) {
  return engine::part_of_model(portable_path(word));
}

/// Whether the first word is the model, though it is neither a cfg nor weights by its looks. Such
/// files further on are then inputs, as a wildcard may match them.
bool leads_with_model(const std::vector<std::string>& words) {
  const std::string& first = words.front();
  if (part_of(first) == ModelPart::onnx) return true;
  if (part_of(first) != ModelPart::none) return false;
  if (may_be_mistyped_model(first)) return true;
  const ModelPart second = words.size() > 1 ? part_of(words[1]) : ModelPart::none;
  if (names_a_folder(first)) {
    const bool has_both_files = std::ranges::count(words, ModelPart::cfg, part_of) > 0 &&
                                std::ranges::count(words, ModelPart::weights, part_of) > 0;
    return words.size() > 1 && second != ModelPart::cfg &&
           (!has_both_files || second != ModelPart::weights) && !has_photos(first) &&
           stands_for_model(first, true);
  }
  // A cfg may come through a pipe, or have any name.
  return second == ModelPart::weights && std::ranges::count(words, ModelPart::cfg, part_of) == 0 &&
         !media::has_image_extension(first) && !media::is_video(first) &&
         !has_extension(first, ".data") && !has_extension(first, ".npy") &&
         !has_extension(first, ".yaml");
}

/// Removes the first such word and returns it, or returns an empty one.
std::string take_part(std::vector<std::string>& words, ModelPart part) {
  const auto found = std::ranges::find(words, part, part_of);
  if (found == words.end()) return {};
  std::string word = std::move(*found);
  words.erase(found);
  return word;
}

std::string take_first(std::vector<std::string>& words) {
  std::string word = std::move(words.front());
  words.erase(words.begin());
  return word;
}

/// Whatever stands in the place of a cfg's weights is those, unless it is an input.
std::string take_weights(std::vector<std::string>& words) {
  if (std::string weights = take_part(words, ModelPart::weights); !weights.empty()) return weights;
  const bool are_next = !words.empty() && (part_of(words.front()) == ModelPart::foreign ||
                                           part_of(words.front()) == ModelPart::onnx ||
                                           may_be_mistyped_model(words.front()));
  return are_next ? take_first(words) : "";
}

/// Waits for the first byte, but does not read it.
bool has_list_on_stdin() {
  if (isatty(STDIN_FILENO) != 0) return false;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  poll(&input, 1, -1);
  int waiting = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

}  // namespace

engine::FindSettings find_settings(engine::WeightsNeed weights) {
  return {.weights = weights,
          .fetch = {.progress_bar = true, .on_note = print_note, .on_warning = print_warning}};
}

ModelChoice::ModelChoice(CommandLine& line, engine::WeightsNeed weights,
                         std::string_view without_weights,
                         std::optional<engine::CatalogueTask> task)
    : line_(line), settings_(find_settings(weights)) {
  settings_.task = task;
  std::string help =
      "A name from `gloam models`, a project's folder, an ONNX file, weights, a cfg, or those two";
  if (task) help += fmt::format(" (default: {})", engine::default_model(*task).name);
  if (!without_weights.empty()) help += fmt::format(". A cfg alone gets {}", without_weights);
  line.model(help, !task, [this](const std::string& given, Words& words) {
    given.empty() ? take_from(words) : take_with(given, words);
    inputs_ = words;
    return !model_.empty();
  });
  line.after_parsing([this] { check_words(); });
}

/// Takes the other file too, if that is the first word.
void ModelChoice::take_with(const std::string& given, Words& words) {
  model_ = given;
  if (words.empty()) return;
  const ModelPart next = part_of(words.front());
  if (part_of(given) == ModelPart::weights) {
    if (next == ModelPart::cfg) weights_ = std::exchange(model_, take_first(words));
  } else if (next == ModelPart::weights) {
    weights_ = take_first(words);
  }
}

void ModelChoice::take_from(Words& words) {
  if (words.empty()) return;
  if (leads_with_model(words)) return take_with(take_first(words), words);
  if (model_ = take_part(words, ModelPart::cfg); !model_.empty()) {
    weights_ = take_weights(words);
    return;
  }
  if (model_ = take_part(words, ModelPart::weights); !model_.empty()) return;
  auto found = std::ranges::find_if(words, [&](const std::string& word) {
    return part_of(word) == ModelPart::onnx || part_of(word) == ModelPart::foreign ||
           stands_for_model(word, &word == words.data() && words.size() > 1);
  });
  // What stands in the model's place must not be skipped as a bad image, under the default model.
  if (found == words.end() && settings_.task && !is_file_of_other_kind(words.front())) return;
  if (found == words.end()) found = words.begin();
  model_ = std::move(*found);
  words.erase(found);
}

void ModelChoice::check_words() const {
  if (!settings_.task) return;
  const auto is_data = [](const std::string& word) { return has_extension(word, ".data"); };
  if (is_data(model_) || (!inputs_.empty() && is_data(inputs_.front()))) {
    const bool detects = settings_.task == engine::CatalogueTask::detect;
    throw UsageError(fmt::format("this command takes no .data file; `gloam {}` does",
                                 detects ? "detector test" : "classifier predict"));
  }
  if (model_.empty() && inputs_.empty() && !line_.has("c") && !has_list_on_stdin()) {
    throw UsageError(
        fmt::format("give an image, as in `gloam {0} photo.jpg`; see `gloam {0} --help`",
                    engine::task_word(*settings_.task)));
  }
}

/// Where the one word could be the model or the images.
void ModelChoice::check_folder() const {
  if (!settings_.task || line_.has("model") || !weights_.empty() || !names_a_folder(model_)) return;
  const std::string_view command = engine::task_word(*settings_.task);
  const std::string word = shell_quoted(model_);
  const bool is_alone = inputs_.empty() && !line_.has("c");
  if (!engine::catalogue_entry_for(model_)) {
    const fs::path folder = portable_path(model_);
    if (!is_alone || darknet::kind_of_folder(folder) != FolderKind::model) return;
    // Images further in are usually those that it was trained on.
    const bool may_mean_images =
        has_photos(model_) || (!is_present(folder / darknet::project_marker) &&
                               !has_list_on_stdin() && has_images_anywhere(model_));
    if (!may_mean_images) return;
    throw UsageError(
        fmt::format("{0} holds both a model and images; to run the one on the others, write `gloam "
                    "{1} {0} {0}`, or for paths on stdin `gloam {1} --model {0}`",
                    word, command));
  }
  if (!has_images_anywhere(model_)) return;
  if (is_alone) {
    throw UsageError(
        fmt::format("{0} is both a model's name and a folder of images; for the images, write "
                    "`gloam {1} ./{0}`, or for the model `gloam {1} --model {0}`",
                    word, command));
  }
  print_note(
      fmt::format("Taking {0} as the model's name; for the folder of images, write ./{0}", word));
}

/// A download is not worth starting if there is nothing to run the model on.
void ModelChoice::require_an_input() const {
  if (inputs_.empty() || std::ranges::any_of(inputs_, names_something)) return;
  const InputFile says_why(portable_path(inputs_.front()));
}

engine::ModelFiles ModelChoice::find_default(engine::CatalogueTask task) const {
  require_an_input();
  if (inputs_.size() == 1 && names_a_folder(inputs_.front())) {
    require_images_in(inputs_.front());
  }
  const engine::CatalogueEntry& entry = engine::default_model(task);
  print_note(fmt::format("Using the default model, {}; `gloam models` lists others", entry.name));
  return engine::fetch_model(entry, settings_);
}

engine::ModelFiles ModelChoice::find() const {
  if (model_.empty() && settings_.task) return find_default(*settings_.task);
  check_folder();
  if (engine::catalogue_entry_for(model_)) require_an_input();
  try {
    return engine::find_model(model_, weights_, settings_);
  } catch (const engine::ModelNotFound& error) {
    if (!settings_.task || !names_a_folder(model_) || !has_images_anywhere(model_)) throw;
    throw with_suffix(
        error,
        fmt::format("\nTo run a published model on its images, write: gloam {} --model {} {}",
                    engine::task_word(*settings_.task), engine::default_model(*settings_.task).name,
                    shell_quoted(model_)));
  }
}

}  // namespace gloam::cli
