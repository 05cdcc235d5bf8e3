// Scoring a model, checking its files and exporting it, through the same tools as the commands.

#include "binding.h"
#include "gloam/check.h"
#include "gloam/model.h"
#include "gloam/onnx.h"
#include "onnx/onnx.h"
#include "tools/audit/audit.h"
#include "tools/validate/validate.h"

namespace gloam::python {
namespace {

/// `score` is one of the two functions of `validate`.
auto score_without_gil(const auto& score, const Model& model, validate::Request request,
                       const Warn& warn) {
  const SharedModel& spec = detail::ModelAccess::spec(model);
  blaming_arguments([&] { validate::check_options(*spec, request.options); });
  const WithoutGil released;
  engine::Session session = [&] {
    const WithoutFork unforked;
    validate::load_modules();
    return engine::Session(spec, request.options.run);
  }();
  session.set_cancellation(SignalCheck());
  request.options.on_warning = warning_handler(warn);
  return score(session, request).evaluation;
}

std::vector<nb::str> to_strs(const std::vector<std::string>& texts) {
  std::vector<nb::str> converted;
  std::ranges::transform(texts, std::back_inserter(converted), to_str);
  return converted;
}

auto coverage_row(const auto& result) {
  return std::tuple(result.images, result.listed_images, result.training_images, result.split,
                    to_strs(result.unmatched_classes));
}

auto evaluate_boxes(const Model& model, const Path& data, const EvaluateOptions& options,
                    bool is_as_detector_map, const Warn& warn) {
  const Evaluation result =
      score_without_gil(validate::score_detector, model, {data, options, is_as_detector_map}, warn);
  std::vector<std::tuple<int, nb::str, double, std::int64_t, std::int64_t, std::int64_t,
                         std::optional<double>>>
      classes;
  classes.reserve(result.classes.size());
  for (const ClassEvaluation& one : result.classes) {
    classes.emplace_back(one.class_id, to_str(one.name), one.average_precision, one.true_positives,
                         one.false_positives, one.false_negatives, one.ap50);
  }
  return std::tuple(std::tuple(result.mean_average_precision, result.precision, result.recall,
                               result.best_threshold),
                    std::tuple(result.mean_of_present_classes, result.map50, result.map50_95),
                    classes, coverage_row(result));
}

auto evaluate_classes(const Model& model, const Path& data, const EvaluateOptions& options,
                      const Warn& warn) {
  const ClassifierEvaluation result =
      score_without_gil(validate::score_classifier, model, {data, options}, warn);
  std::vector<std::tuple<int, nb::str, std::int64_t, double, double>> classes;
  classes.reserve(result.classes.size());
  for (const ClassAccuracy& one : result.classes) {
    classes.emplace_back(one.class_id, to_str(one.name), one.images, one.top1, one.top5);
  }
  return std::tuple(result.top1, result.top5, classes, coverage_row(result));
}

void make_options(EvaluateOptions* self, const RunOptions& run, EvaluationProtocol protocol,
                  Split split, const std::string& layout, float threshold, float iou_threshold,
                  int recall_points, const Path& annotations, Fit fit,
                  std::optional<float> min_score, std::optional<float> nms_threshold) {
  new (self) EvaluateOptions{.protocol = protocol,
                             .threshold = threshold,
                             .iou_threshold = iou_threshold,
                             .recall_points = recall_points,
                             .annotations = annotations,
                             .run = run,
                             .fit = fit,
                             .split = split,
                             .layout = layout,
                             .min_score = min_score,
                             .nms_threshold = nms_threshold};
}

Path project_data(const Path& cfg, const Path& weights) {
  return blaming_arguments([&] { return validate::data_of_model({cfg, weights}); });
}

/// A problem is whether it is an error, its file, its line and its message.
auto problem_rows(const CheckReport& report) {
  std::vector<std::tuple<bool, Path, int, nb::str>> problems;
  problems.reserve(report.problems.size());
  for (const Diagnostic& one : report.problems) {
    problems.emplace_back(one.severity == Severity::error, one.where.file, one.where.line,
                          to_str(one.text));
  }
  return problems;
}

auto check_for_python(const std::vector<Path>& files, const Path& contact_sheet, Dialect dialect,
                      int threads) {
  const CheckReport report = blaming_arguments([&] {
    const WithoutGil released;
    // Loading a module takes a lock, and so does drawing the sheet.
    std::optional<WithoutFork> unforked(std::in_place);
    validate::load_modules();
    if (contact_sheet.empty()) unforked.reset();
    return check(files, {contact_sheet, dialect, threads});
  });
  return std::tuple(problem_rows(report), to_strs(report.notes), report.contact_sheet);
}

using BoxRow = std::optional<std::tuple<float, float, float, float>>;

BoxRow box_row(const std::optional<Box>& box) {
  if (!box) return std::nullopt;
  return std::tuple(box->left, box->top, box->width, box->height);
}

auto check_labels_for_python(const Model& model, const RunOptions& run, const Path& data,
                             const std::string& layout, const Path& page) {
  blaming_arguments(
      [&] { validate::check_options(*detail::ModelAccess::spec(model), {.layout = layout}); });
  const CheckReport report = without_gil([&] {
    // The network has been planned by the first image.
    std::optional<WithoutFork> unforked(std::in_place);
    validate::load_modules();
    SignalCheck check_signals;
    const auto before_image = [&](std::size_t, std::size_t) {
      unforked.reset();
      check_signals();
    };
    return check_labels(model, data, {page, run, layout, before_image});
  });
  std::vector<std::tuple<nb::str, float, Path, nb::str, BoxRow, nb::str, BoxRow, float, nb::str>>
      suspects;
  suspects.reserve(report.suspects.size());
  for (const Suspect& one : report.suspects) {
    suspects.emplace_back(to_str(audit::word_for(one.kind)), one.score, one.image,
                          to_str(one.label), box_row(one.label_box), to_str(one.found),
                          box_row(one.found_box), one.found_score, to_str(audit::describe(one)));
  }
  return std::tuple(problem_rows(report), to_strs(report.notes), suspects);
}

void export_for_python(const Model& model, const Path& path, bool is_raw, bool has_dynamic_batch) {
  blaming_arguments([&] { onnx::require_onnx_name(path); });
  const WithoutGil released;
  const WithoutFork unforked;
  export_onnx(model, path, {is_raw, has_dynamic_batch});
}

}  // namespace

void bind_evaluation(nb::module_& module) {
  nb::enum_<EvaluationProtocol>(module, "Protocol")
      .value("darknet", EvaluationProtocol::darknet)
      .value("coco", EvaluationProtocol::coco);
  nb::enum_<Split>(module, "Split")
      .value("auto", Split::automatic)
      .value("val", Split::valid)
      .value("test", Split::test)
      .value("train", Split::train)
      .value("all", Split::all);
  nb::class_<EvaluateOptions>(module, "EvaluateOptions")
      .def("__init__", make_options, "run"_a, "protocol"_a, "split"_a, "layout"_a, "threshold"_a,
           "iou_threshold"_a, "recall_points"_a, "annotations"_a, "fit"_a, "min_score"_a.none(),
           "nms_threshold"_a.none());
  module.def("evaluate_detector", evaluate_boxes, "model"_a, "data"_a, "options"_a,
             "is_as_detector_map"_a, "warn"_a);
  module.def("evaluate_classifier", evaluate_classes, "model"_a, "data"_a, "options"_a, "warn"_a);
  module.def("project_data", project_data, "cfg"_a, "weights"_a);
  module.def("check", check_for_python, "files"_a, "contact_sheet"_a, "dialect"_a, "threads"_a);
  module.def("check_labels", check_labels_for_python, "model"_a, "run"_a, "data"_a, "layout"_a,
             "page"_a);
  module.def("onnx_name", onnx::name_for, "weights"_a);
  module.def("export_onnx", export_for_python, "model"_a, "path"_a, "is_raw"_a,
             "has_dynamic_batch"_a);
}

}  // namespace gloam::python
