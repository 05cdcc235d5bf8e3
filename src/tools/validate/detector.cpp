// Scoring a detector: its labels are read by the data's class numbers, and then given the model's.

#include <algorithm>

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "darknet/data_files.h"
#include "darknet/names.h"
#include "engine/loader.h"
#include "tools/validate/class_matching.h"
#include "tools/validate/source.h"
#include "train/score/detector_test.h"

namespace gloam::validate {
namespace {

using score::TestImage;
using score::TestSet;
using score::Truth;

struct LabelledSet {
  /// With the model's classes.
  TestSet set;
  Scope scope;
  /// Whether the classes without objects are scored too, as `detector map` does.
  bool keeps_absent_classes = false;
};

score::ScoreOptions scoring_of(const EvaluateOptions& options) {
  return {options.protocol == EvaluationProtocol::coco,
          std::max(options.threshold, options.min_score.value_or(0)),
          options.iou_threshold,
          options.recall_points,
          options.min_score,
          options.nms_threshold};
}

std::vector<std::int64_t> count_objects(const TestSet& set) {
  std::vector<std::int64_t> counts(set.classes.names.size());
  for (const TestImage& image : set.images) {
    for (const Truth& truth : image.truths) {
      if (truth.kind == Truth::Kind::plain) ++counts[truth.class_id];
    }
  }
  return counts;
}

/// Gives the labels, which are numbered as `set.classes` says, the numbers of the model's classes.
ClassPairing adopt_classes(TestSet& set, bool has_names, score::Classes own, const ModelSpec& model,
                           const Source& source, Diagnostics& warnings) {
  if (std::ranges::none_of(count_objects(set), [](std::int64_t count) { return count > 0; })) {
    fail_at({source.path},
            "every object is difficult or a crowd, so none can be scored; label more");
  }
  const Matching matching =
      match_classes({set.classes.names, has_names}, {own.names, !model.classes.are_numbers},
                    count_objects(set), "object", {source.path}, warnings);
  for (TestImage& image : set.images) {
    for (Truth& truth : image.truths) truth.class_id = matching.model_ids[truth.class_id];
    std::erase_if(image.truths, [](const Truth& truth) { return truth.class_id == no_match; });
  }
  if (model.classes.are_numbers && set.classes.names.size() == own.names.size() &&
      !matching.pairing.is_by_name) {
    own.names = set.classes.names;
  }
  set.classes = std::move(own);
  return matching.pairing;
}

score::Classes classes_of_model(const ModelSpec& model, const Source& source,
                                std::span<const std::string> names, Diagnostics& warnings) {
  return score::read_classes(source.data, engine::darknet_model(model), names, warnings);
}

TestImage test_image_of(const project::Sample& sample, int position) {
  TestImage image{sample.image, position, sample.header.width, sample.header.height};
  image.is_trained_on = is_for_training(sample);
  for (const auto& [objects, kind] : {std::pair(&sample.objects, Truth::Kind::plain),
                                      std::pair(&sample.difficult, Truth::Kind::difficult),
                                      std::pair(&sample.crowds, Truth::Kind::crowd)}) {
    for (const data::Object& object : *objects) {
      image.truths.push_back({object.box, object.class_id, kind});
    }
  }
  for (std::size_t index = 0; index < sample.areas.size(); ++index) {
    image.truths[index].area = sample.areas[index];
  }
  return image;
}

LabelledSet read_boxes_of_layout(const engine::Session& session, const Source& source,
                                 const EvaluateOptions& options, Diagnostics& warnings) {
  const ModelSpec& model = session.model();
  const auto [split, dataset, skipped] = choose_samples(source, session, options, warnings);
  TestSet set{.classes = {dataset.names}, .skipped = skipped, .image_options = dataset.images};
  for (const project::Sample& sample : dataset.samples) {
    set.images.push_back(test_image_of(sample, static_cast<int>(set.images.size()) + 1));
  }
  ClassPairing pairing = adopt_classes(
      set, dataset.has_names, classes_of_model(model, source, model.classes.names, warnings), model,
      source, warnings);
  return {std::move(set), {std::string(describe(dataset.format)), split, std::move(pairing)}};
}

/// Names matter to the score, since they hide classes and match them to COCO's categories. So a
/// model that has none takes the .data file's, as `detector map` does.
std::vector<std::string> names_for_scoring(const ModelSpec& model, const darknet::Section& data,
                                           Diagnostics& warnings) {
  try {
    const std::optional<std::filesystem::path> file =
        model.classes.are_numbers ? data.file("names") : std::nullopt;
    const auto read = [&](int count, Diagnostics& said) {
      return darknet::read_names(*file, count, said);
    };
    if (file) return darknet::model_names(engine::darknet_model(model), read, warnings);
  } catch (const Error& error) {
    warnings.warn(with_suffix(error, "; meanwhile, the classes go by number"));
  }
  return model.classes.names;
}

/// Empty if the .data file has none.
std::vector<std::string> names_of_data(const darknet::Section& data, Diagnostics& warnings) {
  const std::optional<std::filesystem::path> file = data.file("names");
  if (!file) return {};
  const TextFile names = TextFile::read(*file, "a names file");
  if (names.lines.empty()) darknet::fail_wrong_kind(names, "a names file");
  const int stated = std::min<int>(data.integer("classes", 0), limits::classes);
  return darknet::read_names(*file, std::max(static_cast<int>(names.lines.size()), stated),
                             warnings);
}

/// A list has the names of a .data or YAML file beside it that is about the same images.
std::vector<std::string> names_beside_list(const std::filesystem::path& list,
                                           Diagnostics& warnings) {
  const std::filesystem::path folder = std::filesystem::absolute(list).parent_path();
  std::set<std::filesystem::path> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".data") files.insert(entry.path());
  }
  for (const std::filesystem::path& file : files) {
    Diagnostics unsaid;
    darknet::Section data("data", {});
    unsaid.attempt([&] { data = darknet::read_data_file(file, unsaid); });
    for (const std::string_view key : {"valid", "test", "train"}) {
      std::filesystem::path named;
      unsaid.attempt([&] { named = data.file(key).value_or(""); });
      if (std::filesystem::equivalent(named, list, ignored)) return names_of_data(data, warnings);
    }
  }
  return project::names_in_yaml_for_list(folder / list.filename());
}

/// Whether the names show that the labels' numbers are not the model's.
bool has_other_numbers(std::span<const std::string> data, std::span<const std::string> model) {
  const std::vector<int> ids = match_names(data, model);
  for (int id = 0; id < std::ssize(ids); ++id) {
    if (ids[id] != id && ids[id] != no_match) return true;
  }
  return !data.empty() && data.size() != model.size() &&
         std::ranges::count(ids, no_match) == std::ssize(ids);
}

/// The names by which the labels of a list are matched. Empty if their numbers are the model's.
std::vector<std::string> names_to_match(const ModelSpec& model, const Source& source,
                                        const score::Classes& own, bool is_as_detector_map,
                                        Diagnostics& warnings) {
  // A map says how the labels are numbered.
  if (!own.map.empty()) return {};
  if (!is_as_detector_map) {
    return source.kind == Source::Kind::list ? names_beside_list(source.path, warnings)
                                             : names_of_data(source.data, warnings);
  }
  std::vector<std::string> names;
  Diagnostics unsaid;
  unsaid.attempt([&] { names = names_of_data(source.data, unsaid); });
  if (model.classes.are_numbers || names.empty()) return {};
  if (has_other_numbers(names, own.names)) return names;
  if (std::ranges::count(match_names(names, own.names), no_match) == std::ssize(names)) {
    warnings.warn({source.path},
                  "the classes are {} here and {} in the model; they are matched by number, so "
                  "check that this is the model's data",
                  some_names(names), some_names(own.names));
  }
  return {};
}

LabelledSet read_boxes_of_lists(const engine::Session& session, const Source& source,
                                const Request& request, Diagnostics& warnings) {
  const ModelSpec& model = session.model();
  const EvaluateOptions& options = request.options;
  const bool is_as_map = request.is_as_detector_map && source.kind != Source::Kind::project;
  score::Classes own = classes_of_model(
      model, source,
      is_as_map ? names_for_scoring(model, source.data, warnings) : model.classes.names, warnings);
  // Annotations have names of their own, which are matched as they are read.
  const std::vector<std::string> names =
      options.annotations.empty() ? names_to_match(model, source, own, is_as_map, warnings)
                                  : std::vector<std::string>();
  // Darknet has a default for a .data file without `valid`.
  const bool is_darknets_list =
      is_as_map && source.kind == Source::Kind::data_file && options.split == Split::automatic;
  const ChosenLists chosen = is_darknets_list
                                 ? ChosenLists{Split::valid, {score::test_files(source.data)}}
                                 : choose_lists(source, options.split);

  TestSet set{.classes = names.empty() ? own : score::Classes{names},
              .image_options = model.preprocessing.images};
  SeenImages seen;
  for (score::TestFiles files : chosen.lists) {
    files.annotations = portable_path(options.annotations.native());
    TestSet part = read_labelled_images(files, source.data, set.classes, set.image_options,
                                        session.threads(), warnings);
    seen.begin_list();
    for (TestImage& image : part.images) {
      if (chosen.lists.size() == 1 || seen.is_new(image.path)) {
        set.images.push_back(std::move(image));
      }
    }
    set.skipped += part.skipped;
  }
  Scope scope{source.kind == Source::Kind::list ? "a list of images" : "Darknet's lists",
              chosen.split};
  if (!names.empty()) {
    scope.classes = adopt_classes(set, true, std::move(own), model, source, warnings);
  }
  return {std::move(set), std::move(scope), is_as_map && names.empty()};
}

/// Runs the detector, and scores the classes that are to be scored.
score::Scores detect_and_score(engine::Session& session, LabelledSet& labelled,
                               const score::ScoreOptions& scoring, const Request& request,
                               Diagnostics& warnings) {
  TestSet& set = labelled.set;
  const std::vector<std::int64_t> objects = count_objects(set);
  const auto is_left_out = [&](const auto& one) {
    return !labelled.keeps_absent_classes && objects[one.class_id] == 0;
  };
  engine::BoxSearch search = map_search(session.model(), scoring, request.options.fit);
  if (!labelled.keeps_absent_classes && set.classes.map.empty()) {
    for (int id = 0; id < std::ssize(objects); ++id) {
      if (objects[id] > 0) search.detect.classes.push_back(id);
    }
  }
  set.limits_detections = true;
  if (request.on_start) request.on_start(set.images.size());
  detect_all(session, search, set, warnings, [&](std::size_t done, std::size_t total) {
    if (request.options.on_progress) request.options.on_progress(done, total);
    return true;
  });
  for (TestImage& image : set.images) std::erase_if(image.detections, is_left_out);

  score::Scores scores = score_images(set.images, set.classes.names, scoring);
  scores.coverage = set.coverage();
  std::erase_if(scores.classes, is_left_out);
  if (!labelled.keeps_absent_classes) {
    scores.mean_average_precision = scores.mean_of_present_classes;
  }
  return scores;
}

Evaluation evaluation_of(const score::Scores& scores, const Scope& scope) {
  Evaluation result{.mean_average_precision = scores.mean_average_precision,
                    .precision = scores.counts.precision(),
                    .recall = scores.counts.recall(),
                    .best_threshold = scores.best.threshold,
                    .images = scores.coverage.scored,
                    .listed_images = scores.coverage.listed(),
                    .training_images = scores.coverage.trained_on,
                    .mean_of_present_classes = scores.mean_of_present_classes,
                    .split = scope.split,
                    .unmatched_classes = unmatched_names(scope.classes)};
  for (const score::ClassScores& one : scores.classes) {
    result.classes.push_back({one.class_id, one.name, one.average_precision,
                              one.counts.true_positives, one.counts.false_positives,
                              one.counts.false_negatives(), one.ap50});
  }
  if (scores.options.coco) {
    result.map50_95 = scores.coco[0].value.value_or(0);
    result.map50 = scores.coco[1].value.value_or(0);
  } else if (scores.options.iou_threshold == 0.5F) {
    result.map50 = scores.mean_of_present_classes;
  }
  return result;
}

}  // namespace

void check_options(const ModelSpec& model, const EvaluateOptions& options) {
  require_fraction(options.threshold, "threshold");
  require_fraction(options.min_score.value_or(0), "lowest score");
  score::check_options(scoring_of(options));
  project::format_named(options.layout);
  if (!model.preprocessing.is_spatial) {
    fail_at({model.file}, "this network takes no images; score text with `gloam rnn valid`");
  }
  model.require_image_channels();
  const EvaluateOptions usual;
  const bool has_box_options = options.min_score || options.nms_threshold ||
                               options.threshold != usual.threshold ||
                               options.iou_threshold != usual.iou_threshold ||
                               options.recall_points != 0 || !options.annotations.empty();
  if (has_box_options && !model.is_detector()) {
    fail("the model is a classifier, which has no boxes; leave out the thresholds and annotations");
  }
}

DetectorResult score_detector(engine::Session& session, const Request& request) {
  const ModelSpec& model = session.model();
  const EvaluateOptions& options = request.options;
  model.require_detector();
  check_options(model, options);
  LabelledSet labelled = with_summary(options.on_warning, [&](Diagnostics& warnings) {
    const Source source = Source::find(request.data, options, warnings);
    LabelledSet read = source.is_listed()
                           ? read_boxes_of_lists(session, source, request, warnings)
                           : read_boxes_of_layout(session, source, options, warnings);
    prepare_for_scoring(read.set, model.network, source.path, warnings);
    return read;
  });
  const score::ScoreOptions scoring = scoring_of(options);
  score::Scores scores = with_summary(options.on_warning, [&](Diagnostics& warnings) {
    return detect_and_score(session, labelled, scoring, request, warnings);
  });
  Evaluation evaluation = evaluation_of(scores, labelled.scope);
  const bool is_annotated = labelled.scope.layout == describe(project::DatasetFormat::coco);
  std::string protocol = train::describe_protocol(
      model, {scoring, options.fit, is_annotated ? request.data : options.annotations});
  return {std::move(evaluation),
          std::move(labelled.scope),
          {request.data, std::move(protocol), std::move(labelled.set), std::move(scores)}};
}

}  // namespace gloam::validate
