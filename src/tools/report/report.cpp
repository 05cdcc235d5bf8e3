#include "tools/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/base/file.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "media/image/drawing.h"
#include "tools/report/class_card.html.h"
#include "tools/report/classes.html.h"
#include "tools/report/classifier_page.html.h"
#include "tools/report/coco.html.h"
#include "tools/report/page.html.h"
#include "tools/report/sections.h"
#include "tools/report/style.css.h"
#include "tools/report/suspects_page.html.h"

namespace gloam::report {
namespace {

using fmt::arg;
using score::ClassScores;
using score::CocoMetric;
using score::Scores;

constexpr std::size_t most_class_cards = 200;
constexpr std::size_t most_absent_names = 40;
constexpr std::size_t most_suspect_cards = 120;

/// An earlier report is known by the page's text up to its title, so that must not change.
bool is_report(const std::filesystem::path& /*path*/, std::string_view start) {
  return start.starts_with(embedded::page_html.substr(0, embedded::page_html.find('{'))) &&
         std::min(start.find(": mAP@"), start.find(": top-1 accuracy ")) < start.find("</title>");
}

constexpr OutputKind report_output{"a report of gloam's", is_report};

bool is_suspects_page(const std::filesystem::path& /*path*/, std::string_view start) {
  const std::string_view page = embedded::suspects_page_html;
  return start.starts_with(page.substr(0, page.find('{')));
}

constexpr OutputKind suspects_output{"a page of suspect labels", is_suspects_page};

/// Such as "45.6%".
std::string percent(double fraction) {
  return fmt::format("{:.1f}%", 100 * fraction);
}

/// Those with the most objects, by falling average precision.
std::vector<const ClassScores*> classes_to_show(const Scores& scores) {
  std::vector<const ClassScores*> shown;
  for (const ClassScores& one : scores.classes) {
    if (one.counts.truths > 0) shown.push_back(&one);
  }
  std::ranges::stable_sort(shown, std::greater{},
                           [](const ClassScores* one) { return one->counts.truths; });
  shown.resize(std::min(shown.size(), most_class_cards));
  std::ranges::stable_sort(shown, std::greater{}, &ClassScores::average_precision);
  return shown;
}

std::string coco_section(std::span<const CocoMetric> metrics) {
  if (metrics.empty()) return "";
  std::string precision_rows;
  std::string recall_rows;
  for (const CocoMetric& metric : metrics) {
    (metric.measure == CocoMetric::Measure::precision ? precision_rows : recall_rows) +=
        fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td><td><b>{}</b></td></tr>", metric.overlaps,
                    metric.size, metric.most_detections,
                    metric.value ? percent(*metric.value) : "–");
  }
  return fmt::format(embedded::coco_html, arg("precision_rows", precision_rows),
                     arg("recall_rows", recall_rows));
}

/// Says which classes have no card.
std::string classes_left_out(const Scores& scores, std::size_t shown) {
  std::vector<std::string> absent;
  for (const ClassScores& one : scores.classes) {
    if (one.counts.truths == 0) absent.push_back(escaped(one.name, 40));
  }
  std::string text;
  if (const std::size_t present = scores.classes.size() - absent.size(); shown < present) {
    text += fmt::format("<p>These are the {} commonest of {} classes.</p>", shown, present);
  }
  if (absent.empty()) return text;
  const std::string count = counted(std::ssize(absent), "class");
  if (absent.size() > most_absent_names) {
    absent.resize(most_absent_names);
    absent.back() = "…";
  }
  return text + fmt::format("<p>No image has an object of {}, which the mean {}: {}</p>", count,
                            scores.options.coco ? "leaves out"
                                                : "takes as 0 (without them it is " +
                                                      percent(scores.mean_of_present_classes) + ")",
                            fmt::join(absent, ", "));
}

std::string classes_section(const Scores& scores, std::span<const ClassScores* const> shown) {
  if (scores.classes.size() == 1) return "";  // it would repeat what stands above
  std::string cards;
  for (const ClassScores* const one : shown) {
    const std::string best = one->best.counts.true_positives > 0
                                 ? fmt::format("best threshold {:.2f}", one->best.threshold)
                                 : "no threshold finds any";
    cards +=
        fmt::format(embedded::class_card_html, arg("name", escaped(one->name)),
                    arg("average_precision", percent(one->average_precision)),
                    arg("chart", thumbnail_chart(*one)), arg("found", one->counts.true_positives),
                    arg("objects", one->counts.truths),
                    arg("false_positives", one->counts.false_positives), arg("best", best));
  }
  return fmt::format(embedded::classes_html, arg("threshold", scores.options.threshold),
                     arg("cards", cards), arg("left_out", classes_left_out(scores, shown.size())));
}

std::string whole_page(const std::string& model, const train::MapResult& result,
                       Diagnostics& warnings) {
  const auto& [list, protocol, set, scores] = result;
  const score::ScoreOptions& options = scores.options;
  const score::Counts& counts = scores.counts;
  const score::Counts& best = scores.best.counts;
  const std::vector<const ClassScores*> shown = classes_to_show(scores);
  return fmt::format(
      embedded::page_html, arg("style", embedded::style_css), arg("model", escaped(model)),
      arg("list", escaped(list)), arg("protocol", escaped(protocol)),
      arg("caveat", scores.coverage.note()), arg("metric", metric_name(options)),
      arg("mean", percent(scores.mean_average_precision)),
      arg("objects", counted(counts.truths, "object")),
      arg("images", counted(scores.coverage.scored, "image")), arg("threshold", options.threshold),
      arg("iou_threshold", options.iou_threshold), arg("precision", percent(counts.precision())),
      arg("recall", percent(counts.recall())), arg("f1", percent(counts.f1())),
      arg("found", counts.true_positives), arg("missed", counts.false_negatives()),
      arg("false_positives", counted(counts.false_positives, "false positive")),
      arg("best_threshold", scores.best.threshold), arg("best_f1", percent(best.f1())),
      arg("best_precision", percent(best.precision())), arg("best_recall", percent(best.recall())),
      arg("precision_recall_chart", precision_recall_chart(shown)),
      arg("threshold_chart", threshold_chart(scores)),
      arg("coco_section", coco_section(scores.coco)),
      arg("classes_section", classes_section(scores, shown)),
      arg("confusion_matrix",
          confusion_matrix(count_confusions(set.images, options), set.classes.names)),
      arg("worst_images", worst_images(set, options, warnings)));
}

std::string classifier_page(const std::string& model, const std::string& data,
                            const validate::ClassifierResult& result, Diagnostics& warnings) {
  std::vector<ClassAccuracy> classes = result.evaluation.classes;
  std::ranges::stable_sort(classes, {}, &ClassAccuracy::top1);
  classes.resize(std::min(classes.size(), most_class_cards));
  std::string rows;
  for (const ClassAccuracy& one : classes) {
    rows += fmt::format("<tr><td>{}</td><td>{}</td><td><b>{}</b></td><td>{}</td></tr>",
                        escaped(one.name), one.images, percent(one.top1), percent(one.top5));
  }
  score::Confusions confusions;
  for (const validate::Answer& answer : result.answers) {
    ++confusions[{answer.truth, answer.predicted}];
  }
  return fmt::format(
      embedded::classifier_page_html, arg("style", embedded::style_css),
      arg("model", escaped(model)), arg("data", escaped(data)),
      arg("protocol", escaped(result.protocol)), arg("caveat", result.coverage.note()),
      arg("top1", percent(result.evaluation.top1)), arg("top5", percent(result.evaluation.top5)),
      arg("images", counted(result.coverage.scored, "image")), arg("class_rows", rows),
      arg("confusion_matrix", confusion_matrix(confusions, result.names, Background::hidden)),
      arg("worst_images", worst_images(result, warnings)));
}

std::string suspects_page(const std::string& model, const std::string& data,
                          const audit::Ranking& ranking, Diagnostics& warnings) {
  const std::size_t all = ranking.suspects.size();
  const std::size_t shown = std::min(all, most_suspect_cards);
  std::string count = fmt::format("It finds {}.", counted(std::ssize(ranking.suspects), "suspect"));
  if (all > 1) {
    count += shown < all ? fmt::format(" These are the likeliest {}.", shown)
                         : " The likeliest comes first.";
  }
  return fmt::format(embedded::suspects_page_html, arg("style", embedded::style_css),
                     arg("model", escaped(model)), arg("data", escaped(data)),
                     arg("summary", ranking.summary()), arg("count", count),
                     arg("cards", suspect_cards(ranking, shown, warnings)));
}

/// `text_of(warnings)` gives the page. If the score lacks images, an earlier page is kept too.
void write_page(const std::filesystem::path& page, const OutputKind& kind, bool lacks_images,
                const WarningHandler& on_warning, const auto& text_of) {
  Diagnostics warnings(on_warning);
  GrowingOutput output(page, kind, on_warning);
  output.write(text_of(warnings));
  output.finish(lacks_images ? EarlierFile::kept : EarlierFile::removed);
  warnings.summarize();
}

}  // namespace

std::string escaped(const std::string& text, int most_characters) {
  std::string result;
  for (const char byte : media::printable(text, most_characters)) {
    if (std::string_view("&<>\"'").find(byte) == std::string_view::npos) {
      result += byte;
    } else {
      result += fmt::format("&#{};", static_cast<int>(byte));
    }
  }
  return result;
}

std::string legend_key(std::string_view kind, std::string_view text) {
  return fmt::format(R"(<span class="key"><i class="{}"></i>{}</span>)", kind, text);
}

std::filesystem::path prepare(const std::filesystem::path& folder) {
  create_writable_folder(folder);
  std::filesystem::path page = folder / "index.html";
  check_output(page, report_output);
  return page;
}

void write(const std::filesystem::path& page, const std::string& model,
           const train::MapResult& result, const WarningHandler& on_warning) {
  write_page(page, report_output, result.set.skipped > 0, on_warning,
             [&](Diagnostics& warnings) { return whole_page(model, result, warnings); });
}

void write(const std::filesystem::path& page, const std::string& model, const std::string& data,
           const validate::ClassifierResult& result, const WarningHandler& on_warning) {
  write_page(page, report_output, result.coverage.skipped > 0, on_warning,
             [&](Diagnostics& warnings) { return classifier_page(model, data, result, warnings); });
}

void prepare_suspects(const std::filesystem::path& page) {
  if (page.has_parent_path()) create_folder(page.parent_path());
  check_output(page, suspects_output);
}

void write(const std::filesystem::path& page, const std::string& model, const std::string& data,
           const audit::Ranking& ranking, const WarningHandler& on_warning) {
  write_page(page, suspects_output, ranking.coverage.skipped > 0, on_warning,
             [&](Diagnostics& warnings) { return suspects_page(model, data, ranking, warnings); });
}

}  // namespace gloam::report
