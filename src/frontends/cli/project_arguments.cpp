#include "frontends/cli/project_arguments.h"

#include "core/base/file.h"
#include "core/base/text.h"

namespace gloam::cli {

ProjectArguments::ProjectArguments(CommandLine& line) {
  line.path("output", output_, "The new folder (default: FOLDER's name with -project, here)");
  line.path("names", names_, "The classes' names in order, one on each line");
  line.choice(
      "layout", {std::begin(project::format_words), std::end(project::format_words)},
      [this](std::size_t index) { format_ = static_cast<project::DatasetFormat>(index); },
      "Which labels to read (default: tell from the files)");
  line.fraction("valid", valid_share_,
                "The share of images to validate on (default: the data set's own, or 0.2)");
}

project::ProjectOptions ProjectArguments::options() const {
  if (valid_share_ >= 1) throw UsageError("--valid 1 leaves nothing to train on; try 0.2");
  if (output_ != printable(output_)) {
    throw UsageError("--output has a control character in it; give a plainer name");
  }
  return {.output = portable_path(output_),
          .names = portable_path(names_),
          .format = format_,
          .valid_share = valid_share_ >= 0 ? std::optional(valid_share_) : std::nullopt};
}

void print_dataset(const project::DatasetSummary& set, std::uint64_t seed) {
  fmt::print("Read     {}: {} images, {}{} {}\n", describe(set.format),
             set.train_images + set.valid_images + set.test_images,
             set.is_for_classifier() ? "" : fmt::format("{} boxes, ", set.boxes), set.classes,
             set.classes == 1 ? "class" : "classes");
  fmt::print("Split    {} to train on, {} to validate{} ({})\n", set.train_images, set.valid_images,
             set.test_images > 0 ? fmt::format(", {} to test", set.test_images) : "",
             set.keeps_split ? "the data set's own" : fmt::format("drawn with seed {}", seed));
}

std::string command_to_try(const std::filesystem::path& model, bool detects) {
  return fmt::format(
      "gloam {} {} photo.jpg", detects ? "detect" : "classify",
      shell_quoted((model.native().starts_with('-') ? "." / model : model).native()));
}

}  // namespace gloam::cli
