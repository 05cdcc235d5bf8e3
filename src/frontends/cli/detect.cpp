#include "frontends/cli/detect.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "core/base/file.h"
#include "core/base/system.h"
#include "engine/class_choice.h"
#include "engine/detection_files.h"
#include "engine/result_formats.h"
#include "engine/session.h"
#include "frontends/cli/command_line.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/image_run.h"
#include "frontends/cli/layer_timer.h"
#include "frontends/cli/model_arguments.h"
#include "frontends/cli/video_run.h"
#include "tools/labelling/labelling.h"

namespace gloam::cli {
namespace {

class DetectCommand {
 public:
  /// Declares the arguments, and parses them.
  DetectCommand(CommandLine& line, const DetectVariant& variant);

  int run();

 private:
  void declare_flags();
  void declare_label_flags();
  void check_sources();
  /// Without a model, it knows only ids.
  void refuse_classes_among_arguments(const ModelSpec* model) const;
  void choose_classes(const ModelSpec& model);
  ImageResult detect_in_image(const engine::Source& source, const Image& image, Json& record);
  VideoResult detect_in_video(const engine::Source& source);
  /// What an image or a frame gets on stdout, unless that has records.
  std::string lines_for(const std::string& name, const Image& image, double milliseconds,
                        std::span<const Detection> detections) const;

  CommandLine& line_;
  bool is_darknets_;
  ModelArguments arguments_;
  ImageRun images_;
  VideoRun video_;
  DetectOptions options_;
  Wording wording_;
  std::optional<std::string> classes_;
  std::string result_path_;
  bool with_boxes_ = false;
  bool times_layers_ = false;
  bool saves_labels_ = false;
  labelling::Settings labelling_{.on_warning = print_warning, .on_note = print_note};

  bool prints_summaries_ = false;
  std::string heading_;
  /// Kept only for videos, each of which gets sessions of its own, and so a fresh state.
  SharedModel model_;
  std::unique_ptr<engine::Session> session_;
  std::optional<LayerTimer> timer_;
  std::optional<engine::DarknetJsonFile> result_file_;
  std::optional<labelling::LabelWriter> labels_;
};

DetectCommand::DetectCommand(CommandLine& line, const DetectVariant& variant)
    : line_(line),
      is_darknets_(variant.origin == Origin::darknet),
      arguments_(line, Task::detection, is_darknets_ && !variant.built_in),
      images_(line, Task::detection, variant.origin),
      options_(variant.options),
      wording_(variant.wording) {
  if (variant.built_in) arguments_.use(*variant.built_in);
  declare_flags();
  line.parse();
  saves_labels_ |= labelling_.overwrites;
  if (labelling_.overwrites && labelling_.format == labelling::Format::coco) {
    line.cannot_honour(
        "--overwrite_labels",
        "a COCO file may hold the labels of other images too; remove it to label its images again");
  }
  if (!images_.saves_crops()) line.refuse_beside("output", "no_pictures");
  if (times_layers_ && images_.prints_records()) {
    throw UsageError(
        "-benchmark_layers prints text, so not with --json, --jsonl or --csv; leave out one");
  }
  if (const auto camera = video_.camera(); camera && images_.arguments().empty()) {
    images_.add_argument(*camera);
  }
  if (wording_ == Wording::pjreddie && !result_path_.empty() &&
      !has_extension(result_path_, ".json")) {
    line.refuse_beside("out", "output");
    if (std::ranges::any_of(images_.arguments(), media::is_video)) {
      line.cannot_honour("-out", "with --format pjreddie it names an image; give --output");
    }
    images_.set_default_name(std::exchange(result_path_, ""));
  }
  check_result_path("-out", result_path_);
  prints_summaries_ = !is_darknets_ && !is_called_darknet() && !with_boxes_ &&
                      !line.has("format") && isatty(STDOUT_FILENO) != 0;
}

void DetectCommand::declare_flags() {
  declare_thresholds(line_, options_);
  if (!is_darknets_) {
    line_.text("classes", classes_, "Report only these classes, by name or id, such as person,car");
    line_.flag("agnostic_nms", options_.agnostic_nms,
               "Let boxes of different classes suppress one another");
  }
  line_.flag(
      "letter_box,letterbox", [this] { options_.fit = Fit::letterbox; },
      "Keep each image's aspect ratio");
  line_.flag("mirror", options_.mirror, "Average with each image's mirror; takes twice as long");
  line_.flag("ext_output", with_boxes_, "Print each box, in pixels");
  line_.path("out", result_path_,
             "Also write Darknet's JSON to this file; or with --format pjreddie, name the image");
  declare_wording(line_, wording_);
  line_.flag("benchmark_layers", times_layers_, "Also print each layer's time for each image");
  declare_label_flags();
  if (!is_darknets_) video_.declare(line_);
}

void DetectCommand::declare_label_flags() {
  labelling_.ignores_names_files = is_darknets_ || is_called_darknet();
  if (is_darknets_) {
    line_.flag("save_labels", saves_labels_, "Write a label file for each image that has none");
  } else {
    line_.optional_choice(
        "save_labels", {std::begin(labelling::format_words), std::end(labelling::format_words)},
        [this](std::size_t index) {
          saves_labels_ = true;
          labelling_.format = static_cast<labelling::Format>(index);
        },
        "Write labels for each image that has none (default: yolo)");
  }
  line_.flag("overwrite_labels", labelling_.overwrites,
             "The same, but also replace those that exist");
}

/// In `--classes person car`, the second class has become an argument.
void DetectCommand::refuse_classes_among_arguments(const ModelSpec* model) const {
  const std::vector<std::string>& arguments = images_.arguments();
  for (const std::string& word : arguments) {
    if (!classes_ || is_present(portable_path(word))) continue;
    // A number by itself is a camera.
    const bool is_class = parse_number(word) ? arguments.size() > 1 && !line_.has("time_limit_sec")
                                             : model && engine::is_class_name(*model, word);
    if (!is_class) continue;
    const std::string_view comma = classes_->ends_with(',') ? "" : ",";
    throw UsageError(fmt::format(
        "{} is taken for an input, since --classes takes one word; join them: --classes {}", word,
        shell_quoted(fmt::format("{}{}{}", *classes_, comma, word))));
  }
}

void DetectCommand::check_sources() {
  const std::vector<std::string>& arguments = images_.arguments();
  if (is_darknets_) {
    if (arguments.empty() || !std::ranges::all_of(arguments, media::is_video)) return;
    throw UsageError(fmt::format("{} is a video; `gloam detector demo` takes those",
                                 media::VideoAddress::parse(arguments.front()).text));
  }
  refuse_classes_among_arguments(nullptr);
  const std::vector<engine::Source>& sources = images_.sources();
  video_.check_flags(sources, line_);
  if (images_.has_only_videos() && (times_layers_ || saves_labels_)) {
    throw UsageError(
        "-benchmark_layers and -save_labels are for images, not for a video; leave them out");
  }
  // To refuse it before the model is loaded.
  if (sources.size() == 1 && sources.front().is_video) video_.set_source(sources.front().path);
}

void DetectCommand::choose_classes(const ModelSpec& model) {
  if (!classes_) return;
  try {
    options_.classes = engine::parse_classes(model, *classes_);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--classes: {}", error.what()));
  }
  refuse_classes_among_arguments(&model);
}

int DetectCommand::run() {
  check_sources();
  SharedModel model = arguments_.load_model();
  model->require_detector();
  model->require_image_channels();
  choose_classes(*model);
  options_.keeps_state = model->tracks;
  // Those lines are of use only to a script that counts them.
  if (wording_ == Wording::alexeyab && (is_darknets_ || isatty(STDOUT_FILENO) == 0)) {
    heading_ = head_lines(model->network);
  }
  if (saves_labels_) {
    labels_.emplace(*model, labelling_);
    for (const engine::Source& source : images_.sources()) {
      if (!source.is_video) labels_->prepare(source);
    }
  }
  const ImageOptions image_options = model->preprocessing.images;
  if (times_layers_) timer_.emplace(model, arguments_.run_options());
  if (std::ranges::any_of(images_.sources(), &engine::Source::is_video)) model_ = model;
  if (!images_.has_only_videos()) {
    session_ = std::make_unique<engine::Session>(std::move(model), arguments_.run_options());
  }
  model = nullptr;

  if (images_.has_only_videos() && images_.sources().size() == 1) {
    video_.settings.outputs.json = result_path_;
  } else if (!result_path_.empty()) {
    result_file_.emplace(portable_path(result_path_), print_warning);
  }

  const int status =
      images_.run(image_options, std::bind_front(&DetectCommand::detect_in_image, this),
                  std::bind_front(&DetectCommand::detect_in_video, this));
  if (result_file_ && (images_.has_results() || !is_present(portable_path(result_path_)))) {
    result_file_->finish(images_.has_failures() ? EarlierFile::kept : EarlierFile::removed);
  }
  if (prints_summaries_ && !result_path_.empty() && images_.has_results()) {
    print_note("Wrote " + result_path_);
  }
  if (labels_) labels_->finish();
  return status;
}

std::string DetectCommand::lines_for(const std::string& name, const Image& image,
                                     double milliseconds,
                                     std::span<const Detection> detections) const {
  if (!prints_summaries_) return image_lines(wording_, name, milliseconds, detections, with_boxes_);
  return printable(fmt::format("{} ({}x{}): {} ({:.1f} ms)", name, image.width, image.height,
                               engine::count_by_class(detections), milliseconds)) +
         '\n';
}

ImageResult DetectCommand::detect_in_image(const engine::Source& source, const Image& image,
                                           Json& record) {
  const std::string& path = source.path;
  const Stopwatch stopwatch;
  const std::vector<Detection> detections = session_->detect(image, options_);
  const double milliseconds = stopwatch.milliseconds();
  if (result_file_) result_file_->add_image(path, image, detections);
  if (labels_) labels_->write(source, {image.width, image.height}, detections);
  if (images_.needs_records()) record["objects"] = engine::to_json(detections);
  return {heading_ + (timer_ ? timer_->lines(image) : "") +
              lines_for(path, image, milliseconds, detections),
          detections};
}

/// Each frame gets what an image would.
VideoResult DetectCommand::detect_in_video(const engine::Source& source) {
  video_.set_source(source.path);
  const std::string name = video_.address().text;
  engine::VideoSettings& settings = video_.settings;
  settings.task = options_;
  if (images_.draws() && !line_.has("out_filename")) {
    settings.outputs.video = images_.outputs().choose_video_path(source);
  }
  Json record;
  settings.before_drawing = [&](const engine::VideoFrame& frame) {
    if (images_.needs_records()) {
      record = {{"video", name},
                {"frame", frame.number},
                {"time", std::round(frame.seconds * 1e6) / 1e6},
                {"width", frame.image.width},
                {"height", frame.image.height},
                {"objects", engine::to_json(frame.detections)}};
    }
    images_.write_crops(source, frame.image, frame.detections, record, frame.number);
  };
  const auto report = [&](const engine::VideoFrame& frame, const engine::FrameRate&) {
    if (result_file_) {
      result_file_->add(
          engine::darknet_json(frame.number, name, frame.image, frame.detections, frame.seconds));
    }
    return images_.add_result(record, lines_for(fmt::format("{}, frame {}", name, frame.number),
                                                frame.image, frame.milliseconds, frame.detections));
  };
  // With the last reference, a session can free the parameters as it packs them.
  const bool is_only_use = images_.sources().size() == 1;
  const int status = video_.run(is_only_use ? std::move(model_) : model_, arguments_, report);
  return {.is_damaged = status == failure_status, .ends_run = video_.was_window_closed()};
}

}  // namespace

void declare_thresholds(CommandLine& line, DetectOptions& options) {
  line.fraction("thresh,threshold,conf", options.threshold, "Report scores above this");
  line.fraction("nms,iou", options.nms_threshold, "Drop a box that overlaps a better one by more");
  line.fraction("hier", options.hierarchy_threshold, "The threshold for descending a class tree");
}

int run_detector(CommandLine& line, const DetectVariant& variant) {
  return DetectCommand(line, variant).run();
}

int detect(CommandLine& line) {
  DetectVariant variant;
  if (is_called_darknet()) variant.options.threshold = 0.24F;  // as in Darknet's `detect`
  return run_detector(line, variant);
}

}  // namespace gloam::cli
