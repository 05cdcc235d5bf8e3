#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "frontends/cli/check_labels.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/console.h"
#include "frontends/cli/model_arguments.h"
#include "tools/check/check.h"

namespace gloam::cli {
namespace {

constexpr int check_json_version = 1;
constexpr std::size_t most_class_rows = 100;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json list_json(const std::optional<checking::ListCounts>& list) {
  if (!list) return nullptr;
  return {{"file", list->file},
          {"images", list->images},
          {"objects", list->objects},
          {"empty_images", list->images_without_objects}};
}

Json review_json(const checking::Review& review, const std::filesystem::path& sheet) {
  Json classes = Json::array();
  for (const auto& [id, counts] : review.classes) {
    classes.push_back({{"class_id", id},
                       {"name", counts.name},
                       {"train", counts.training},
                       {"valid", counts.validation}});
  }
  Json anchors;
  if (review.anchors) {
    anchors = {{"mean_iou", shortest(static_cast<float>(review.anchors->mean_iou))},
               {"attainable_iou", shortest(static_cast<float>(review.anchors->attainable_iou))}};
  }
  return {{"train", list_json(review.training)},
          {"valid", list_json(review.validation)},
          {"classes", classes},
          {"small_boxes", or_null(review.small_boxes)},
          {"anchors", anchors},
          {"shared_images", or_null(review.shared_images)},
          {"contact_sheet", sheet.empty() ? Json() : Json(sheet.string())}};
}

void print_report_json(const checking::Report& report) {
  Json problems = Json::array();
  for (const auto& [severity, where, message, keys] : report.problems) {
    problems.push_back({{"severity", severity == Severity::error ? "error" : "warning"},
                        {"file", where.file.empty() ? Json() : Json(where.file)},
                        {"line", where.line == 0 ? Json() : Json(where.line)},
                        {"message", message}});
  }
  const Json data = report.review ? review_json(*report.review, report.contact_sheet) : Json();
  fmt::print("{}\n", to_text({{"version", check_json_version},
                              {"problems", problems},
                              {"notes", report.notes},
                              {"data_set", data}}));
}

/// The names come last, since nothing tells how wide a terminal shows them.
void print_class_table(const checking::Review& review) {
  const auto print_row = [&](auto id, auto training, auto validation, std::string_view name) {
    fmt::print("{:>5}{}{}  {}\n", id, review.training ? fmt::format("{:>10}", training) : "",
               review.validation ? fmt::format("{:>10}", validation) : "", printable(name));
  };
  fmt::print("\n{} per class:\n", review.has_boxes ? "Boxes" : "Images");
  print_row("class", "train", "valid", "name");
  std::size_t rows = 0;
  for (const auto& [id, counts] : review.classes) {
    if (++rows > most_class_rows) break;
    print_row(id, counts.training, counts.validation, counts.name);
  }
  if (rows > most_class_rows) {
    fmt::print("and {} more, which --json lists\n", review.classes.size() - most_class_rows);
  }
}

void print_review(const checking::Review& review, const std::filesystem::path& sheet) {
  const auto print_fact = [](std::string_view title, const std::string& fact) {
    fmt::print("{:<16}{}\n", title, printable(fact));
  };
  const auto print_list = [&](std::string_view title,
                              const std::optional<checking::ListCounts>& list) {
    if (!list) return;
    const std::string boxes = fmt::format(", {}, {} with none", counted(list->objects, "box"),
                                          counted(list->images_without_objects, "image"));
    print_fact(title, fmt::format("{}{} ({})", counted(list->images, "image"),
                                  review.has_boxes ? boxes : "", list->file));
  };
  print_class_table(review);
  fmt::print("\n");
  print_list("Training:", review.training);
  print_list("Validation:", review.validation);
  if (review.shared_images) {
    print_fact("In both lists:", counted(*review.shared_images, "image"));
  }
  if (review.small_boxes) {
    print_fact("Small boxes:", fmt::format("{} with a side under {} pixels at the network's size",
                                           *review.small_boxes, checking::least_box_side));
  }
  if (review.anchors) {
    print_fact("Anchors:", fmt::format("mean IoU {:.2f}; the best for these boxes have {:.2f}",
                                       review.anchors->mean_iou, review.anchors->attainable_iou));
  }
  if (!sheet.empty()) {
    print_fact("Contact sheet:", sheet.string() + "; look at it, to see that the labels are right");
  }
}

void print_report(const checking::Report& report, std::size_t errors) {
  for (const Diagnostic& problem : report.problems) {
    (problem.severity == Severity::error ? print_error : print_warning)(to_string(problem));
  }
  if (!report.problems.empty()) print_note("");
  for (const std::string& note : report.notes) fmt::print("{}\n", printable(note));
  if (report.review) print_review(*report.review, report.contact_sheet);
  fmt::print("{}{}, {}\n", report.notes.empty() && !report.review ? "" : "\n",
             counted(errors, "error"), counted(report.problems.size() - errors, "warning"));
}

}  // namespace

int check_files(CommandLine& line) {
  std::vector<std::string> files;
  std::string sheet = "contact_sheet.png";
  bool wants_no_sheet = false;
  bool as_json = false;
  checking::Request request;
  line.remaining("FILE", files,
                 "A project's folder, a model's name, or any of a .data file, a cfg and its "
                 "weights, in any order. With --model, any labelled images that `gloam val` takes");
  std::string model;
  line.path("model", model,
            "A trained model, with which to rank the labels that may be wrong or missing");
  line.flag("json", as_json, "Print one JSON object");
  line.path(
      "sheet", sheet,
      "The contact sheet (default: contact_sheet.png). It replaces no file, but takes a number");
  line.flag("no_sheet", wants_no_sheet, "Write no contact sheet");
  LabelCheck labels(line);
  line.parse();
  line.refuse_beside("sheet", "no_sheet");
  if (labels.takes(model, files)) return labels.run(as_json);
  request.threads = labels.threads();
  request.dialect = labels.dialect();
  if (!labels.names().empty()) files.push_back(labels.names());
  if (!model.empty()) files.insert(files.begin(), model);
  if (files.empty()) {
    throw UsageError(
        "give a project's folder, or a .data file, a cfg or weights, such as: gloam check obj.data "
        "obj.cfg");
  }
  try {
    request.add_files(files, find_settings(engine::WeightsNeed::optional).fetch);
  } catch (const engine::ModelNotFound&) {
    throw;
  } catch (const Error& error) {
    // A download that fails is no fault of the line.
    const auto is_name = [](const std::string& file) {
      return engine::catalogue_entry_for(file) != nullptr;
    };
    if (std::ranges::any_of(files, is_name)) throw;
    throw UsageError(error.diagnostics());
  }
  if (!wants_no_sheet) request.contact_sheet = portable_path(sheet);

  const checking::Report report = checking::check_files(request);
  const auto errors = std::ranges::count(report.problems, Severity::error, &Diagnostic::severity);
  if (as_json) {
    print_report_json(report);
  } else {
    print_report(report, errors);
  }
  return errors > 0 ? failure_status : 0;
}

}  // namespace gloam::cli
