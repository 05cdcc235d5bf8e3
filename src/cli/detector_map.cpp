#include "base/file.h"
#include "base/growing_output.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/darknet_report.h"
#include "cli/dataset_run.h"
#include "cli/rank_arguments.h"
#include "eval/report/page.h"
#include "eval/scorer.h"
#include "eval/summary.h"
#include "loop/detector_task.h"
#include "loop/facts.h"

namespace gloam::cli {
namespace {

void write_report(const std::filesystem::path& path, const eval::ReportHeading& heading,
                  const eval::TestSet& set, const eval::Scores& scores) {
  Warnings warnings(print_warning);
  GrowingOutput output(path, eval::report_output, print_warning);
  output.write(report_page(heading, set, scores, warnings));
  output.finish(scores.coverage.skipped > 0 ? EarlierFile::kept : EarlierFile::removed);
  warnings.summarize();
  print_note(fmt::format("The report is in {}", path.string()));
}

int measure_map(CommandLine& line, RankArguments& ranks) {
  ModelArguments arguments(line, Task::detection, true);
  eval::ScoreOptions options;
  std::string annotations;
  std::string report;
  bool letterbox = false;
  line.fraction("thresh,threshold", options.threshold,
                "Count hits and false alarms above this score");
  line.fraction("iou_thresh", options.iou_threshold, "A hit overlaps its object by more than this");
  line.count("points", options.recall_points,
             "Average precision at this many recalls, such as 11 (default: the whole curve)");
  line.flag("coco", options.coco, "Follow COCO's protocol, for mAP@0.50:0.95");
  line.path("annotations", annotations, "COCO's JSON file, in place of label files");
  line.path("report", report,
            "Write index.html, with curves and the worst images, into this folder");
  line.flag("letter_box,letterbox", letterbox, "Keep each image's aspect ratio");
  ranks.declare(line);
  line.parse();
  try {
    check_options(options);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }

  ranks::Group& group = ranks.share(arguments.run_options());
  DatasetRun run(arguments);
  eval::TestFiles files = eval::test_files(run.data());
  files.annotations = portable_path(annotations);
  eval::TestSet set = run.read_labelled(files);
  eval::Search search = search_for(run.darknet(), options);
  if (letterbox) search.fit = Fit::letterbox;
  if (group.size() > 1) {
    const ranks::Fact facts[] = {loop::cfg_fact(run.darknet().cfg),
                                 loop::weights_fact(portable_path(arguments.weights())),
                                 {"the metric, or the images or labels of " + files.list.string(),
                                  loop::scoring_fingerprint(set, options)}};
    confirm_same(group, facts);
  }
  const std::filesystem::path page = portable_path(report) / "index.html";
  if (!report.empty() && group.leads()) {
    create_writable_folder(page.parent_path());
    check_output(page, eval::report_output);
  }

  const std::string protocol = describe_protocol(options, search, !annotations.empty());
  fmt::print("{} Protocol: {} \n", head_lines(run.model()), protocol);
  const Stopwatch stopwatch;
  run.detect(search, set, group);
  if (!group.leads()) return 0;
  const eval::Scores scores = score_set(set, options);
  fmt::print("{}", summary_lines(scores));
  print_note(fmt::format("Total Detection Time: {:.0f} Seconds", stopwatch.milliseconds() / 1000));
  if (!report.empty()) {
    const eval::ReportHeading heading{portable_path(arguments.weights()).filename(), files.list,
                                      protocol};
    write_report(page, heading, set, scores);
  }
  return status_of(scores.coverage);
}

}  // namespace

int detector_map(CommandLine& line) {
  return RankArguments::run([&](RankArguments& ranks) { return measure_map(line, ranks); });
}

}  // namespace gloam::cli
