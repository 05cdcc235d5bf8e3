#include "core/base/file.h"
#include "core/base/text.h"
#include "darknet/model_search.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/model_arguments.h"
#include "frontends/cli/project_arguments.h"

namespace gloam::cli {
namespace {

engine::ModelFiles find_base_model(const std::string& model, const std::string& weights,
                                   const std::filesystem::path& dataset) {
  // A download is not worth starting for a data set that is not there.
  if (engine::catalogue_entry_for(model) && !is_present(dataset)) {
    const InputFile says_why(dataset);
  }
  // Only a cfg asks to train from scratch, so a project must have been trained.
  std::error_code absent;
  const bool is_folder = std::filesystem::is_directory(portable_path(model), absent);
  return engine::find_model(
      model, weights,
      find_settings(is_folder ? engine::WeightsNeed::required : engine::WeightsNeed::optional));
}

project::ProjectOptions parse_init(CommandLine& line) {
  std::optional<Size> size;
  std::uint64_t seed = 0;
  int threads = 0;
  Dialect dialect = Dialect::automatic;
  std::string folder;
  std::string model;
  std::string weights;
  line.required("FOLDER", folder,
                "The images and their labels, or their data.yaml. Nothing in it is changed");
  line.optional("WEIGHTS", weights, "Those of a --from cfg, or its backbone");
  line.path("from,model", model,
            "The model to fine-tune: a name from `gloam models`, a project's folder, or weights. A "
            "cfg alone starts from scratch (default: a small network of gloam's own)");
  ProjectArguments project(line);
  line.size("size", size, "The network's input, such as 416x416 (default: the cfg's)");
  line.seed([&](std::uint64_t given) { seed = given; },
            "For the split and the anchors (default: 0)");
  line.count("threads", threads, "For reading the images (default: one for each core)");
  declare_dialect(line, dialect);
  line.parse();

  // As in `gloam init --from CFG WEIGHTS FOLDER`.
  std::error_code absent;
  if (std::filesystem::is_directory(portable_path(weights), absent)) {
    if (std::filesystem::is_directory(portable_path(folder), absent)) {
      throw UsageError("these are two folders; give one that holds both the images and labels");
    }
    std::swap(folder, weights);
  }
  if (!weights.empty() && model.empty()) {
    throw UsageError(
        fmt::format("the model to start from needs --from; write gloam init {} --from {}",
                    shell_quoted(folder), shell_quoted(weights)));
  }
  if (has_extension(weights, ".cfg")) std::swap(model, weights);

  project::ProjectOptions options = project.options();
  options.dataset = portable_path(folder);
  options.size = size;
  options.seed = seed;
  options.threads = threads;
  options.dialect = dialect;
  if (!model.empty()) {
    const engine::ModelFiles files = find_base_model(model, weights, options.dataset);
    options.cfg = files.cfg;
    options.weights = files.weights;
  }
  return options;
}

void print_project(const project::Project& made) {
  fmt::print("Network  {} at {}x{}{}\n", printable(made.base_cfg), made.size.width,
             made.size.height,
             made.anchor_iou
                 ? fmt::format(", with new anchors (average IoU {:.0f}%)", 100 * *made.anchor_iou)
                 : "");
  fmt::print("Training {} iterations of {} images, from {}\n", made.iterations, made.batch,
             made.backbone.empty() ? "scratch" : "the backbone " + made.backbone);
  fmt::print(
      "Made     {}, {}\n", made.folder.string(),
      made.is_in_place ? "whose lists name the images where they are" : "with links to the images");
}

void print_next_command(const project::Project& made) {
  const std::filesystem::path& folder = made.folder;
  const darknet::TrainingProject project{folder, folder / (made.name + ".data"),
                                         folder / (made.name + ".cfg"),
                                         made.backbone.empty() ? "" : folder / made.backbone};
  // The command stays the last line, where scripts look for it.
  fmt::print("\nOnce it is trained, its folder is the model: {}\n",
             command_to_try(folder, !made.dataset.is_for_classifier()));
  fmt::print("\nNext:\n  {}\n", project.training_command());
}

}  // namespace

int init(CommandLine& line) {
  const project::ProjectOptions options = parse_init(line);
  Diagnostics warnings(print_warning);
  project::Project made;
  try {
    made = make_project(options, warnings);
  } catch (const Error&) {
    warnings.summarize();
    throw;
  }
  warnings.summarize();
  print_dataset(made.dataset, options.seed);
  print_project(made);
  print_next_command(made);
  return 0;
}

}  // namespace gloam::cli
