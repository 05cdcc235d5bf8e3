#include "tools/finetune/setup.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/base/checksum.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/runtime/settings.h"
#include "darknet/weights_editing.h"
#include "engine/loader.h"
#include "tools/check/check.h"
#include "tools/finetune/datasets.h"
#include "tools/finetune/planning.h"
#include "tools/finetune/transfer.h"
#include "tools/project/classes.h"
#include "tools/project/project_files.h"
#include "train/distributed/group.h"

namespace gloam::finetune {
namespace {

constexpr std::string_view note_heading = "gloam run 1";

/// The model to start from, and where it came from.
struct Origin {
  engine::ModelFiles files;
  SharedModel spec;
  std::optional<darknet::TrainingProject> project;
};

Origin load_origin(const fs::path& model, const Request& request) {
  Origin origin{engine::find_model(model, {}, {.fetch = request.fetch})};
  origin.spec =
      engine::load_model(origin.files, {.on_warning = request.on_warning, .onnx = request.onnx});
  if (!origin.spec->takes_images()) {
    fail_at({origin.spec->file}, "this network takes no images; give a detector or a classifier");
  }
  origin.project = project_in(origin.files.data.empty()
                                  ? fs::absolute(origin.files.weights).parent_path().parent_path()
                                  : origin.files.data.parent_path());
  return origin;
}

Pretrained pretrained_of(const Origin& origin, const Request& request) {
  const darknet::Model& loaded = engine::darknet_model(*origin.spec);
  const TextFile cfg = engine::cfg_text(origin.files, {.onnx = request.onnx});
  Diagnostics said_before;
  Pretrained base{cfg,
                  {darknet::parse_cfg(cfg, said_before), loaded.conventions, loaded.network,
                   Buffer(loaded.network.parameter_count)}};
  std::ranges::copy(origin.spec->parameters->values(), base.model.parameters.data());
  return base;
}

EarlierRound earlier_round(const Origin& origin, int threads) {
  if (!origin.project) return {};
  EarlierRound round{origin.spec->classes.names};
  Diagnostics of_no_matter;
  of_no_matter.attempt(
      [&] { round.samples = read_project(*origin.project, threads, of_no_matter).samples; });
  return round;
}

/// For each of the data set's classes: the model's of that name, or -1.
std::vector<int> kept_classes(const ClassNames& model, const project::Dataset& set,
                              bool is_next_round) {
  std::map<std::string, int> by_name;
  for (int id = 0; id < std::ssize(model.names) && !model.are_numbers; ++id) {
    by_name.emplace(project::folded(model.names[id]), id);
  }
  std::vector<int> kept;
  for (int id = 0; id < std::ssize(set.names); ++id) {
    const auto own = by_name.find(project::folded(set.names[id]));
    if (is_next_round) {
      kept.push_back(id < std::ssize(model.names) ? id : -1);
    } else {
      kept.push_back(own == by_name.end() ? -1 : own->second);
    }
  }
  return kept;
}

std::string source_of(std::span<const project::Dataset> sets, const Origin& origin,
                      const Request& request) {
  const std::span<const float> parameters = origin.spec->parameters->values();
  const std::string options = fmt::format(
      "{} {} {}", request.flips, request.valid_share.value_or(-1), request.onnx.preprocessing);
  return fmt::format(
      "{:08x}-{:08x}-{:08x}", checksum_of(sets),
      checksum({reinterpret_cast<const char*>(parameters.data()), parameters.size_bytes()}),
      checksum(options));
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path inner = fs::weakly_canonical(fs::absolute(path));
  return std::ranges::mismatch(folder, inner).in1 == folder.end();
}

/// The user's folder of images that holds the path, if one does.
std::optional<fs::path> data_folder_around(const fs::path& path, const Request& request) {
  for (const fs::path& data : request.data) {
    const fs::path whole = fs::canonical(data);
    fs::path folder = fs::is_directory(whole) ? whole : project::folder_of_yaml(whole);
    if (lies_in(path, folder)) return folder;
  }
  return std::nullopt;
}

/// One that is free, or that was made from the same source.
fs::path choose_folder(const Request& request, const std::string& name, const std::string& source) {
  const auto has_source = [&](const fs::path& folder) {
    const std::optional<darknet::TrainingProject> project = project_in(folder);
    return project && RunNote::of(*project).source == source;
  };
  if (const fs::path& given = request.output; !given.empty()) {
    if (has_source(given)) return given;
    if (project_in(given)) {
      fail(
          "{0} was made from other images, labels or options, or another model; name a new folder "
          "with --output, or go on with that one: gloam train {1}",
          given.string(), shell_quoted(given.string()));
    }
    project::require_free_folder(given);
    return given;
  }
  fs::path parent;
  while (const auto around = data_folder_around(parent.empty() ? "." : parent, request)) {
    if (parent == around->parent_path()) break;
    parent = around->parent_path();
  }
  for (int number = 1;; ++number) {
    const fs::path folder =
        parent / (number == 1 ? name + "-project" : fmt::format("{}-project-{}", name, number));
    if (has_source(folder)) return folder;
    if (fs::exists(fs::symlink_status(folder))) continue;
    project::require_free_folder(folder);
    return folder;
  }
}

/// What `gloam check` would warn of. Its errors are left for the run.
void pass_on_review(const fs::path& folder, const Request& request, Diagnostics& warnings) {
  checking::Request files{.threads = request.run.threads};
  files.add_files({{folder.string()}});
  for (const Diagnostic& problem : checking::check_files(files).problems) {
    if (problem.severity == Severity::warning) warnings.warn(problem.where, "{}", problem.text);
  }
}

void make_project_in(const fs::path& folder, const std::string& name, const std::string& source,
                     std::vector<project::Dataset> sets, const Origin& origin,
                     const Request& request, Diagnostics& warnings) {
  const EarlierRound earlier = earlier_round(origin, runtime::thread_count(request.run.threads));
  project::Dataset set = join_datasets(std::move(sets), request, earlier, warnings);
  const ClassNames& classes = origin.spec->classes;
  // Programs that use the model know its classes by their numbers.
  if (!origin.project && request.names.empty()) keep_numbers_of(classes.names, set);

  Pretrained base = pretrained_of(origin, request);
  if (const std::optional<Size>& size = request.wishes.size) {
    base.model.network_for(base.model.input_of_size(size->width, size->height));  // or it throws
  }
  // The weights to start from must not depend on the wishes, or the plan could not repeat a run.
  const Wishes none;
  const Plan plan = Planner(base.model, set, none, 1, true).first_plan();
  const Transferred start = transfer(
      std::move(base), set, kept_classes(classes, set, origin.project.has_value()), plan, request);
  project::ProjectFiles files{name, start.cfg,
                              fmt::format("{}.conv.{}", name, start.model.cfg.layers.size())};
  files.backbone =
      weights_bytes(files.backbone_name, start.model, start.model.parameters.span(), 0, warnings);
  files.others[name + darknet::run_note_extension] = RunNote{source}.text();
  const bool is_in_place = write_project(folder, files, set, warnings);
  pass_on_review(folder, request, warnings);
  warnings.summarize();
  if (!request.on_project) return;
  const std::string model =
      origin.files.name.empty() ? origin.files.weights.filename().string() : origin.files.name;
  request.on_project({.folder = folder,
                      .name = name,
                      .backbone = files.backbone_name,
                      .dataset = summary_of(set),
                      .is_in_place = is_in_place,
                      .base_cfg = model});
}

}  // namespace

fs::path RunNote::path_in(const darknet::TrainingProject& project) {
  return fs::path(project.data).replace_extension(darknet::run_note_extension);
}

RunNote RunNote::of(const darknet::TrainingProject& project) {
  const fs::path path = path_in(project);
  if (!is_present(path)) return {.wishes = ""};
  const TextFile file = TextFile::read(path, "the note of a run");
  if (file.lines.empty() || file.lines.front() != note_heading) {
    fail_at({path},
            "this does not start with '{}', so it is damaged or from a later gloam; remove it, or "
            "upgrade",
            note_heading);
  }
  RunNote note;
  for (const std::string_view line : file.lines) {
    const std::string_view key = line.substr(0, line.find(' '));
    if (key == "source") note.source = trim(line.substr(key.size()));
    if (key == "seed") {
      std::from_chars(line.data() + std::min(key.size() + 1, line.size()),
                      line.data() + line.size(), note.seed);
    }
    if (key == "planned") note.wishes = trim(line.substr(key.size()));
  }
  return note;
}

std::string RunNote::text() const {
  return fmt::format("{}\nsource {}\n{}", note_heading, source,
                     wishes ? fmt::format("planned {}\nseed {}\n", *wishes, seed) : "");
}

darknet::TrainingProject set_up_project(const Request& request, Diagnostics& warnings) {
  const fs::path& first = request.data.front();
  const std::optional<darknet::TrainingProject> given = project_in(first);
  const bool shapes_project = !request.model.empty() || !request.output.empty() || !request.flips ||
                              !request.names.empty() || request.valid_share;
  if (given && request.data.size() == 1 && !shapes_project) return *given;

  // A model that is given says how to read the images, but the default is chosen to suit them. A
  // download is not worth starting for a data set that is not there.
  for (const fs::path& data : request.data) {
    if (!is_present(data)) project::read_for_project(data, {}, {}, warnings);
  }
  std::optional<Origin> origin;
  if (!request.model.empty()) origin = load_origin(request.model, request);
  std::vector<project::Dataset> sets = read_datasets(
      request, origin ? origin->spec->preprocessing.images : ImageOptions(), warnings);
  const bool classifies = sets.front().is_for_classifier();
  if (!origin) {
    const auto task = classifies ? engine::CatalogueTask::classify : engine::CatalogueTask::detect;
    origin = load_origin(engine::model_to_fine_tune(task).name, request);
  }
  if (origin->spec->is_detector() == classifies) {
    fail_at({request.model}, "this is a {}, but {} has {}; give a {}, or leave out --model",
            classifies ? "detector" : "classifier", first.string(), describe(sets.front().format),
            classifies ? "classifier" : "detector");
  }

  const std::string name =
      given ? project::project_name(given->data.stem()) : project::name_for(first);
  const std::string source = source_of(sets, *origin, request);
  const fs::path folder = choose_folder(request, name, source);
  if (!project_in(folder)) {
    make_project_in(folder, name, source, std::move(sets), *origin, request, warnings);
  }
  const std::optional<darknet::TrainingProject> project = project_in(folder);
  if (!project) fail("{} has lost its cfg or its .data file; remove the folder", folder.string());
  return *project;
}

}  // namespace gloam::finetune
