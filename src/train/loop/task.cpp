#include <algorithm>
#include <bit>

#include "core/base/mix.h"
#include "core/runtime/settings.h"
#include "darknet/data_files.h"
#include "darknet/names.h"
#include "engine/loader.h"
#include "train/data/classifier_source.h"
#include "train/data/detector_source.h"
#include "train/data/text_source.h"
#include "train/loop/task.h"
#include "train/score/accuracy.h"
#include "train/score/anchors.h"
#include "train/score/detector_test.h"

namespace gloam::loop {
namespace {

/// A hash by which a resumed run tells whether its data is still the same. State files hold these,
/// so what goes into one should not change.
class Fingerprint {
 public:
  void add(std::uint64_t number) { value_ = mix(value_ + golden_gamma + number); }
  void add_real(float number) { add(std::bit_cast<std::uint32_t>(number)); }

  /// Without its folder, since a data set may move.
  void add_file(const std::filesystem::path& path) {
    const std::string name = path.filename();
    for (const unsigned char byte : name) add(byte);
  }

  void add_box(int class_id, const engine::RelativeBox& box) {
    add(class_id);
    for (const float number : {box.x, box.y, box.width, box.height}) add_real(number);
  }

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

/// Darknet trains without ever opening `valid`, so a problem there costs only the validation loss.
/// Gives the result of `read`, or else with a warning an empty one.
template <class Read>
auto validation_or_none(Diagnostics& warnings, const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const Error& error) {
    warnings.warn({}, "there will be no validation loss: {}",
                  to_string(error.diagnostics().front()));
    return {};
  }
}

// Detectors

std::shared_ptr<const data::DetectionSet> read_labelled(const TaskInputs& inputs,
                                                        const std::filesystem::path& list,
                                                        Diagnostics& warnings) {
  return std::make_shared<const data::DetectionSet>(read_detection_set(
      list, data::label_rules(inputs.model), runtime::thread_count(inputs.run.threads), warnings));
}

std::uint64_t fingerprint_of(const data::DetectionSet& set) {
  Fingerprint print;
  for (std::size_t index = 0; index < set.objects.size(); ++index) {
    print.add_file(set.list.images[index].path);
    for (const data::Object& one : set.objects[index]) print.add_box(one.class_id, one.box);
  }
  return print.value();
}

std::unique_ptr<const data::Source> validation_source(
    const TaskInputs& inputs, const data::DetectorAugmentation& augmentation,
    std::uint64_t& fingerprint, Diagnostics& warnings) {
  const std::optional<std::filesystem::path> list = inputs.data.file("valid");
  if (!list) return nullptr;
  const auto set = read_labelled(inputs, *list, warnings);
  fingerprint = fingerprint_of(*set);
  if (augmentation.window_size) {
    return make_detector_source(set, augmentation.plain(), inputs.batching);
  }
  return make_fitted_source(set, inputs.model, darknet::detector_fit(inputs.model),
                            inputs.batching);
}

std::optional<Scaling> detector_scaling(const TaskInputs& inputs) {
  const data::MultiScale scales(inputs.model);
  if (!scales.varies()) return std::nullopt;
  const auto size_at = [scales, seed = inputs.seed](std::int64_t iteration) {
    return scales.at(seed, iteration);
  };
  return Scaling{size_at, scales.largest()};
}

/// Training needs no names, so without any the classes go by number.
std::vector<std::string> detector_class_names(const TaskInputs& inputs) {
  const int classes = inputs.model.network.classes();
  try {
    const std::optional<std::filesystem::path> file = inputs.data.file("names");
    if (file) return darknet::read_names(*file, classes, inputs.warnings);
  } catch (const Error& error) {
    inputs.warnings.warn({}, "classes will be shown by number: {}", error.what());
  }
  return darknet::numbered_names(classes);
}

/// Its period is left for the caller.
Scoring map_scoring(const TaskInputs& inputs, std::span<const std::string> names,
                    const score::ScoreOptions& options) {
  score::TestSet set = score::read_test_set(
      inputs.data, inputs.model, names, runtime::thread_count(inputs.run.threads), inputs.warnings);
  const std::uint64_t fingerprint = scoring_fingerprint(set, options);
  const std::string known_caveat = set.coverage().caveat();
  const auto scorer = std::make_shared<score::DetectorTest>(inputs.model, names, std::move(set),
                                                            options, inputs.run);
  const std::string name = score::metric_name(options);
  const auto measure =
      [scorer, name, &warnings = inputs.warnings, should_stop = inputs.should_stop,
       &group = inputs.group](std::span<const float> parameters) -> std::optional<Score> {
    const std::optional<score::Scores> scores = scorer->measure(
        parameters, warnings, [&](std::size_t, std::size_t) { return !should_stop(); }, group);
    if (!scores) return std::nullopt;
    const double mean = scores->mean_average_precision;
    const std::string caveat = scores->coverage.caveat();
    return Score{static_cast<float>(mean),
                 fmt::format("{}\n mean_average_precision ({}) = {:f}{} \n",
                             score::summary_lines(*scores), name, mean, score::in_brackets(caveat)),
                 caveat, scores->coverage.is_fair()};
  };
  return {.name = name, .measure = measure, .fingerprint = fingerprint, .caveat = known_caveat};
}

Task make_detector_task(const TaskInputs& inputs, const Settings& settings) {
  const darknet::Model& model = inputs.model;
  const data::DetectorAugmentation augmentation(model, inputs.batching, inputs.warnings);
  const darknet::Section& head = model.cfg.layers[model.network.heads.back().layer];
  check_classes(inputs.data, model.network.classes(), head.where("classes"), inputs.warnings);

  Task task{.scaling = detector_scaling(inputs),
            .window = augmentation.window_size,
            .class_names = detector_class_names(inputs)};
  Diagnostics problems;
  problems.attempt([&] {
    const std::filesystem::path list = data::list_file(inputs.data, "train", "data/train.txt");
    const auto set = read_labelled(inputs, list, inputs.warnings);
    score::require_anchors_in_cells(model, *set);
    task.fingerprint = fingerprint_of(*set);
    task.training = make_detector_source(set, augmentation, inputs.batching);
  });
  if (settings.measure_score) {
    const score::ScoreOptions options{.coco = settings.scores_as_coco,
                                      .threshold = settings.report_threshold,
                                      .iou_threshold = settings.iou_threshold};
    problems.attempt([&] { task.scoring = map_scoring(inputs, task.class_names, options); });
  }
  problems.throw_if_errors();

  Diagnostics repeated;
  Diagnostics& warnings = task.scoring ? repeated : inputs.warnings;
  task.validation = validation_or_none(warnings, [&] {
    return validation_source(inputs, augmentation, task.validation_fingerprint, warnings);
  });
  if (task.scoring) {
    task.scoring->period = std::max<std::int64_t>(
        100, settings.map_epochs * task.training->epoch() / inputs.batching.batch());
  }
  return task;
}

// Classifiers

/// pjreddie's `random=1`.
Scaling random_sides(const TaskInputs& inputs) {
  const darknet::Model& model = inputs.model;
  for (const int side : {data::smallest_random_side, data::largest_random_side}) {
    Diagnostics repeated;
    const Network network =
        lower(model.cfg, model.input_of_size(side, side), model.conventions, repeated);
    if (network.classes() != model.network.classes() ||
        network.parameter_count != model.network.parameter_count) {
      model.cfg.net.reject("random",
                           "changes the input's size, which this network cannot follow; remove "
                           "it, or end the convolutions with an [avgpool]");
    }
  }
  return {[seed = inputs.seed](std::int64_t iteration) {
            const int side = data::random_side(seed, iteration);
            return Size{side, side};
          },
          {data::largest_random_side, data::largest_random_side}};
}

std::uint64_t fingerprint_of(const data::ClassificationSet& set) {
  Fingerprint print;
  for (std::size_t index = 0; index < set.class_ids.size(); ++index) {
    print.add_file(set.list.images[index].path);
    print.add(set.class_ids[index]);
  }
  return print.value();
}

Scoring top_1_scoring(const score::AccuracyTest& test, const TaskInputs& inputs,
                      std::int64_t images) {
  const auto measure =
      [test, &model = inputs.model, &warnings = inputs.warnings, should_stop = inputs.should_stop,
       &group = inputs.group](std::span<const float> parameters) -> std::optional<Score> {
    const score::Accuracy accuracy = test.measure(
        engine::spec_of(model, parameters), score::Views::centre, warnings,
        [&](const score::Accuracy&) { return !should_stop(); }, group);
    if (should_stop()) return std::nullopt;
    const std::string caveat = accuracy.coverage.caveat();
    return Score{
        accuracy.top_1(),
        fmt::format("{0}{1}\n accuracy top{2} = {3:f}{1} \n", score::darknet_line(accuracy),
                    score::in_brackets(caveat), accuracy.top, accuracy.top_k()),
        caveat, accuracy.coverage.is_fair()};
  };
  return {"top-1 accuracy", std::max<std::int64_t>(100, 2 * images / inputs.batching.batch()),
          measure, fingerprint_of(*test.set()), test.coverage().caveat()};
}

std::optional<score::AccuracyTest> read_validation(const TaskInputs& inputs,
                                                   const data::ClassLabels& labels,
                                                   bool is_needed) {
  if (!is_needed && !inputs.data.find("valid")) return std::nullopt;
  const auto read = [&] {
    constexpr int default_top = 5;
    return std::make_optional<score::AccuracyTest>(inputs.model, inputs.data, labels, default_top,
                                                   inputs.run, inputs.warnings);
  };
  return is_needed ? read() : validation_or_none(inputs.warnings, read);
}

Task make_classifier_task(const TaskInputs& inputs, bool measure_score) {
  const darknet::Model& model = inputs.model;
  const data::ClassLabels labels = data::read_class_labels(inputs.data, model, inputs.warnings);
  darknet::check_classes(inputs.data, model.network.classes(), model.network.layers.back().where,
                         inputs.warnings);

  Task task{.class_names = labels.labels};
  data::ClassifierAugmentation augmentation;
  std::shared_ptr<const data::ClassificationSet> set;
  std::optional<score::AccuracyTest> test;
  Diagnostics problems;
  problems.attempt(
      [&] { augmentation = data::ClassifierAugmentation::read(model, inputs.warnings); });
  if (model.cfg.net.flag("random")) problems.attempt([&] { task.scaling = random_sides(inputs); });
  problems.attempt([&] {
    set = std::make_shared<data::ClassificationSet>(data::read_classification_set(
        data::list_file(inputs.data, "train", "data/train.list"), labels,
        runtime::thread_count(inputs.run.threads), inputs.warnings));
  });
  problems.attempt([&] {
    if (auto read = read_validation(inputs, labels, measure_score)) test.emplace(std::move(*read));
  });
  problems.throw_if_errors();

  const Shape& input = model.network.input_shape();
  const Shape largest =
      task.scaling ? model.input_of_size(task.scaling->largest.width, task.scaling->largest.height)
                   : input;
  task.fingerprint = fingerprint_of(*set);
  task.training =
      std::make_unique<data::ClassifierSource>(set, augmentation, inputs.batching, largest);
  if (test) {
    task.validation_fingerprint = fingerprint_of(*test->set());
    task.validation = std::make_unique<data::ClassifierSource>(
        test->set(), data::ClassifierAugmentation::none(model), inputs.batching, input);
    if (measure_score) task.scoring = top_1_scoring(*test, inputs, task.training->epoch());
  }
  return task;
}

// Text models

std::uint64_t fingerprint_of(const engine::Text& text) {
  Fingerprint print;
  for (std::int64_t index = 0; index < text.size(); ++index) print.add(text[index]);
  return print.value();
}

Task make_text_task(const TaskInputs& inputs, const Settings& settings) {
  const auto alphabet =
      engine::Alphabet::of(*engine::spec_of(inputs.model, {}), settings.is_tokenized);
  if (inputs.batching.time_steps == 1 && !inputs.model.network.step_values.empty()) {
    inputs.warnings.warn(inputs.model.cfg.net.where("time_steps"),
                         "with one time step no gradient reaches earlier symbols; this is likely a "
                         "cfg for generating, so set time_steps=32 or more to train");
  }

  Task task;
  Diagnostics problems;
  const auto read = [&](const std::filesystem::path& file, std::uint64_t& fingerprint) {
    engine::Text text = engine::Text::read(file, alphabet);
    fingerprint = fingerprint_of(text);
    return std::make_unique<data::TextSource>(std::move(text), inputs.batching);
  };
  problems.attempt([&] { task.training = read(settings.data, task.fingerprint); });
  if (!settings.validation_text.empty()) {
    problems.attempt(
        [&] { task.validation = read(settings.validation_text, task.validation_fingerprint); });
  }
  problems.throw_if_errors();
  return task;
}

std::vector<std::string> command_of(Kind kind, const Settings& settings) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const auto& value, const auto& usual) {
    if (value != usual) words.insert(words.end(), {flag, fmt::format("{}", value)});
  };
  if (kind == Kind::text) {
    words = {"rnn", "train", "-file", settings.data};
    add("-valid", settings.validation_text.string(), "");
    if (settings.is_tokenized) words.emplace_back("-tokenized");
  } else if (kind == Kind::classifier) {
    words = checkpoint::with_file({"classifier", "train"}, settings.data);
    if (settings.measure_score) words.emplace_back("-topk");
  } else {
    words = checkpoint::with_file({settings.detector_command, "train"}, settings.data);
    if (settings.measure_score) words.emplace_back("-map");
    add("-mAP_epochs", settings.map_epochs, Settings().map_epochs);
    add("-iou_thresh", settings.iou_threshold, Settings().iou_threshold);
  }
  const auto period = settings.data_overrides.find("saveweights");
  if (period != settings.data_overrides.end()) add("--save_weights", period->second, "");
  return checkpoint::with_file(std::move(words), settings.cfg);
}

}  // namespace

std::uint64_t scoring_fingerprint(const score::TestSet& set, const score::ScoreOptions& options) {
  Fingerprint print;
  print.add(options.coco ? 1 : 0);
  print.add_real(options.iou_threshold);
  print.add(options.recall_points);
  for (const int id : set.classes.map) print.add(id);
  for (const score::TestImage& image : set.images) {
    print.add_file(image.path);
    for (const score::Truth& truth : image.truths) print.add_box(truth.class_id, truth.box);
  }
  return print.value();
}

TaskMaker task_maker(Kind kind, const Settings& settings) {
  const auto make = [kind, &settings](const TaskInputs& inputs) {
    Task task = kind == Kind::detector     ? make_detector_task(inputs, settings)
                : kind == Kind::classifier ? make_classifier_task(inputs, settings.measure_score)
                                           : make_text_task(inputs, settings);
    if (task.scoring) task.scoring->period = settings.score_period.value_or(task.scoring->period);
    return task;
  };
  return {kind, make, command_of(kind, settings)};
}

}  // namespace gloam::loop
