// `gloam detector valid`, and pjreddie's `valid2`, which averages each image with its mirror.

#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/darknet_report.h"
#include "cli/dataset_run.h"
#include "cli/result_files.h"
#include "data/image_list.h"

namespace gloam::cli {
namespace {

int write_detector_results(CommandLine& line, bool mirror) {
  ModelArguments arguments(line, Task::detection, true);
  std::string name;
  std::string annotations;
  bool letterbox = false;
  line.path("out", name, "The name of the results, within the .data file's `results` folder");
  line.path("annotations", annotations, "COCO's JSON file, for the ids of images and categories");
  line.flag("letter_box,letterbox", letterbox, "Keep each image's aspect ratio");
  line.parse();

  DatasetRun run(arguments);
  eval::TestSet set = run.read_unlabelled(data::list_file(run.data(), "valid", "data/train.list"));
  Warnings warnings(print_warning);
  const ResultFiles files(run.data(), name, portable_path(annotations), set, warnings);
  eval::Search search = eval::valid_search(run.darknet());
  search.mirror = mirror;
  if (letterbox) search.fit = Fit::letterbox;

  fmt::print("{}", head_lines(run.model()));
  const Stopwatch stopwatch;
  run.detect(search, set);
  const std::filesystem::path written = files.write(set);
  print_note(fmt::format("Total Detection Time: {:f} Seconds", stopwatch.milliseconds() / 1000));
  print_note(fmt::format("The results are in {}", written.string()));
  if (set.skipped == 0) return 0;
  print_error(fmt::format("the results lack {} of the {} images", set.skipped,
                          set.skipped + std::ssize(set.scenes)));
  return failure_status;
}

}  // namespace

int detector_valid(CommandLine& line) {
  return write_detector_results(line, false);
}

int detector_valid2(CommandLine& line) {
  return write_detector_results(line, true);
}

}  // namespace gloam::cli
