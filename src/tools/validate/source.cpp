#include "tools/validate/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/file.h"
#include "core/base/text.h"
#include "darknet/data_files.h"
#include "darknet/model_search.h"
#include "media/image/images.h"
#include "tools/project/markup.h"

namespace gloam::validate {
namespace {

namespace fs = std::filesystem;
using project::Subset;

constexpr std::string_view kinds_of_data =
    "a folder of labelled images, its data.yaml or COCO JSON file, a project, a .data file or a "
    "list of images";

struct SplitName {
  Split split;
  Subset subset;
  std::string_view key;  ///< In a .data file.
};

/// In the order of preference.
constexpr SplitName split_names[] = {{Split::valid, Subset::valid, "valid"},
                                     {Split::test, Subset::test, "test"},
                                     {Split::train, Subset::train, "train"}};

bool may_serve(const SplitName& name, Split wanted) {
  return wanted == Split::automatic ? name.split != Split::train : name.split == wanted;
}

[[noreturn]] void fail_without_split(const fs::path& data, Split wanted, std::vector<Split> known) {
  known.push_back(Split::all);
  std::vector<std::string_view> words;
  std::ranges::transform(known, std::back_inserter(words), word_for);
  fail_at({data}, "this has no labelled {} split; leave out --split, or give it {}",
          word_for(wanted), fmt::join(words, " or "));
}

/// The .data file that a folder stands for. A data set that merely comes with one is read as `init`
/// reads it, since its lists may have been written on another machine.
fs::path data_file_in(const fs::path& folder) {
  const std::optional<darknet::TrainingProject> found = darknet::TrainingProject::in(folder);
  if (found && is_present(folder / darknet::project_marker)) return found->data;
  std::vector<fs::path> files;
  std::error_code unlistable;
  for (const auto& entry : fs::directory_iterator(folder, unlistable)) {
    if (entry.path().extension() == ".data") files.push_back(entry.path());
  }
  if (!found && files.size() != 1) return {};
  const fs::path file = found ? found->data : files.front();
  // A copy of a project may have lost its hidden marker.
  const bool is_project = is_present(folder / darknet::project_marker) ||
                          (found && is_present(folder / (file.stem().string() + "_train.txt")));
  return is_project || project::Inventory::of(folder).images.empty() ? file : fs::path();
}

Source::Kind kind_of_file(const fs::path& path) {
  const std::string extension = to_lower(path.extension().native());
  if (extension == ".yaml" || extension == ".yml") return Source::Kind::yaml;
  if (extension == ".json") return Source::Kind::coco_file;
  if (media::has_image_extension(path) || extension == ".xml") {
    fail_at({path}, "this is one file of a data set; give {}", kinds_of_data);
  }
  if (extension == ".zip" || extension == ".tar" || extension == ".gz" || extension == ".tgz") {
    fail_at({path}, "this is an archive; unpack it, and give the folder");
  }
  // A pipe can be read only once.
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return Source::Kind::list;
  switch (darknet::kind_of(TextFile::read(path, "a list of images"))) {
    case darknet::FileKind::empty:
      return extension == ".data" ? Source::Kind::data_file : Source::Kind::list;
    case darknet::FileKind::data: return Source::Kind::data_file;
    case darknet::FileKind::yaml: return Source::Kind::yaml;
    case darknet::FileKind::json: return Source::Kind::coco_file;
    default: return Source::Kind::list;
  }
}

/// `init` writes the ignored boxes of a test list beside it, but a .data file has no key for them.
score::TestFiles files_of_list(const darknet::Section& data, const SplitName& name) {
  if (name.split == Split::valid) return score::test_files(data);
  const fs::path list = data.file(name.key).value_or("");
  const auto beside = [&](std::string_view kind) {
    const fs::path file = list.parent_path() / fmt::format("{}_{}.txt", list.stem().string(), kind);
    return is_present(file) ? file : fs::path();
  };
  return {list, beside("difficult"), beside("crowds")};
}

void require_same_task(const project::Dataset& set, const ModelSpec& model, const fs::path& data) {
  if (set.is_for_classifier() != model.is_detector()) return;
  if (model.is_detector()) {
    fail_at({data},
            "the model is a detector, but these images have no boxes; give a classifier, or images "
            "with YOLO, Pascal VOC or COCO labels");
  }
  fail_at({data},
          "the model is a classifier, but this has {}; give a detector, or a folder for each class "
          "with --layout folders",
          describe(set.format));
}

/// The file itself may be a link.
fs::path whole_path_of(const fs::path& file) {
  return fs::canonical(fs::absolute(file).parent_path()) / file.filename();
}

fs::path folder_to_read(const Source& source) {
  if (source.kind == Source::Kind::folder) return source.path;
  const bool is_yaml = source.kind == Source::Kind::yaml;
  return (is_yaml ? project::folder_of_yaml
                  : project::folder_of_coco_file)(whole_path_of(source.path));
}

std::int64_t count_skipped(const project::SkippedImages& skipped, std::optional<Subset> subset) {
  std::set<std::string_view> stems;
  for (const auto& [its_subset, stem] : skipped) {
    if (!subset || its_subset == subset) stems.insert(stem);
  }
  return std::ssize(stems);
}

}  // namespace

Source Source::find(const fs::path& given, const EvaluateOptions& options, Diagnostics& warnings) {
  Source source{.path = portable_path(given.native())};
  if (!is_present(source.path)) {
    const bool is_yaml = source.path.extension() == ".yaml";
    fail("there is no data set at {}; {}give {}", source.path.string(),
         is_yaml ? "gloam downloads no data sets, so " : "", kinds_of_data);
  }
  if (std::error_code absent; fs::is_directory(source.path, absent)) {
    const fs::path file = options.layout.empty() ? data_file_in(source.path) : fs::path();
    source.kind = file.empty() ? Kind::folder : Kind::project;
    if (!file.empty()) source.path = file;
  } else {
    source.kind = kind_of_file(source.path);
    if (!options.layout.empty()) {
      fail_at({source.path}, "a layout is chosen only for a folder; leave out --layout");
    }
  }
  if (!source.is_listed() && !options.annotations.empty()) {
    fail_at({source.path},
            "annotations go with a list or a .data file; give the JSON file itself as the data");
  }
  if (source.kind == Kind::data_file || source.kind == Kind::project) {
    source.data = darknet::read_data_file(source.path, warnings);
  }
  return source;
}

ChosenLists choose_lists(const Source& source, Split split) {
  const bool takes_all = split == Split::automatic || split == Split::all;
  if (source.kind == Source::Kind::list) {
    if (!takes_all) fail_without_split(source.path, split, {});
    return {Split::all, {{source.path}}};
  }
  std::vector<Split> known;
  for (const SplitName& name : split_names) {
    if (!source.data.find(name.key)) continue;
    if (may_serve(name, split)) return {name.split, {files_of_list(source.data, name)}};
    known.push_back(name.split);
  }
  if (known.empty()) {
    fail_at({source.path}, "this lists no images; add a line such as valid = valid.txt, or give {}",
            kinds_of_data);
  }
  if (!takes_all) fail_without_split(source.path, split, known);
  ChosenLists chosen;
  for (const SplitName& name : split_names) {
    if (source.data.find(name.key)) chosen.lists.push_back(files_of_list(source.data, name));
  }
  return chosen;
}

bool SeenImages::is_new(const fs::path& image) {
  std::error_code gone;
  const fs::path file = fs::weakly_canonical(image, gone);
  current_.insert(file);
  return !earlier_.contains(file);
}

ChosenSamples choose_samples(const Source& source, const engine::Session& session,
                             const EvaluateOptions& options, Diagnostics& warnings) {
  const ModelSpec& model = session.model();
  // A COCO file is one split already, as pycocotools takes it.
  const bool is_whole_file =
      source.kind == Source::Kind::coco_file && options.split == Split::automatic;
  const Split wanted = is_whole_file ? Split::all : options.split;
  project::Scoring scoring{.keeps_spellings = !model.classes.are_numbers,
                           .is_for_classifier = !model.is_detector()};
  for (const SplitName& name : split_names) {
    if (may_serve(name, wanted)) scoring.subsets.push_back(name.subset);
  }
  project::ReadOptions reading{.format = project::format_named(options.layout),
                               .images = model.preprocessing.images,
                               .threads = session.threads()};
  if (source.kind != Source::Kind::folder) {
    reading.file = whole_path_of(source.path);
    const bool is_yaml = source.kind == Source::Kind::yaml;
    reading.format = is_yaml ? project::DatasetFormat::yolo : project::DatasetFormat::coco;
  }
  reading.scoring = std::move(scoring);

  ChosenSamples chosen{.set = read_dataset(folder_to_read(source), reading, warnings)};
  require_same_task(chosen.set, model, source.path);
  std::vector<project::Sample>& samples = chosen.set.samples;
  const auto has_objects = [](const project::Sample& sample) { return !sample.objects.empty(); };
  const std::optional<Subset> subset = reading.keep_wanted(samples, has_objects);
  chosen.skipped = count_skipped(chosen.set.skipped, subset);
  if (subset) {
    chosen.split = std::ranges::find(split_names, *subset, &SplitName::subset)->split;
  } else if (wanted != Split::automatic && wanted != Split::all) {
    std::vector<Split> known;
    for (const SplitName& name : split_names) {
      const auto is_in_it = [&](const project::Sample& sample) {
        return sample.subset == name.subset && has_objects(sample);
      };
      if (std::ranges::any_of(samples, is_in_it)) known.push_back(name.split);
    }
    fail_without_split(source.path, wanted, known);
  }
  return chosen;
}

fs::path data_of_model(const engine::ModelFiles& files) {
  if (!files.data.empty()) return files.data;
  if (files.name.empty() && !files.weights.empty()) {
    // Training keeps its weights, and a copy of the cfg, in a folder within the project.
    const fs::path weights_folder = fs::absolute(files.weights).lexically_normal().parent_path();
    for (const fs::path& folder :
         {fs::absolute(files.cfg).parent_path(), weights_folder, weights_folder.parent_path()}) {
      const auto found = darknet::TrainingProject::in(folder);
      if (found && found->cfg.stem() == files.cfg.stem()) return fs::proximate(found->data);
    }
  }
  fail("the model is in no project, so it needs data to be scored on; give {}", kinds_of_data);
}

std::optional<fs::path> folder_of_data_set(const fs::path& data) {
  Diagnostics unsaid;
  const Source source = Source::find(data, {}, unsaid);
  if (source.is_listed()) return std::nullopt;
  return fs::canonical(folder_to_read(source));
}

void load_modules() {
  media::has_images_module();
  project::has_markup_module();
}

std::string_view word_for(Split split) {
  switch (split) {
    case Split::valid: return "val";
    case Split::test: return "test";
    case Split::train: return "train";
    case Split::automatic:
    case Split::all: break;
  }
  return "all";
}

}  // namespace gloam::validate
