#include "gloam/check.h"

#include "core/base/error.h"
#include "core/base/file.h"
#include "tools/audit/audit.h"
#include "tools/check/check.h"
#include "tools/report/report.h"

namespace gloam {

CheckReport check(const std::vector<std::filesystem::path>& files, const CheckOptions& options) {
  if (files.empty()) fail("give a project's folder, or a .data file, a cfg or weights");
  checking::Request request{.contact_sheet = portable_path(options.contact_sheet.native()),
                            .dialect = options.dialect,
                            .threads = options.threads};
  request.add_files(std::vector<std::string>(files.begin(), files.end()));
  checking::Report report = checking::check_files(request);
  return {std::move(report.problems), std::move(report.notes), std::move(report.contact_sheet)};
}

CheckReport check_labels(const Model& model, const std::filesystem::path& data,
                         const LabelCheckOptions& options) {
  const SharedModel& spec = detail::ModelAccess::spec(model);
  engine::Session session(spec, options.run);
  CheckReport result;
  const auto add = [&](Severity severity, std::string_view text) {
    Diagnostic& problem = result.problems.emplace_back();
    problem.severity = severity;
    problem.text = text;
  };
  const auto warn = [&](std::string_view text) { add(Severity::warning, text); };
  const std::filesystem::path page = portable_path(options.page.native());
  validate::Request request{
      data, {.on_warning = warn, .on_progress = options.on_progress, .layout = options.layout}};
  if (!page.empty()) request.on_start = [&](std::size_t) { report::prepare_suspects(page); };
  audit::Ranking ranking = audit::rank_labels(session, request);
  if (!page.empty()) {
    report::write(page, std::filesystem::path(spec->file).filename(), data, ranking, warn);
  }
  if (ranking.coverage.skipped > 0) add(Severity::error, ranking.shortfall());
  std::ranges::stable_sort(result.problems, {}, &Diagnostic::severity);
  result.notes = {ranking.summary()};
  result.suspects = std::move(ranking.suspects);
  return result;
}

}  // namespace gloam
