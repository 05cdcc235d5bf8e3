#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <system_error>
#include <tuple>

#include "core/base/file.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "media/image/images.h"
#include "train/checkpoint/checkpoint.h"
#include "train/checkpoint/run_folders.h"
#include "train/data/detection_set.h"

namespace gloam::checkpoint {
namespace {

namespace fs = std::filesystem;

/// A run that has been moved aside.
struct EarlierRun {
  fs::path folder;
  /// The one to resume it from, in that folder.
  fs::path weights;
  std::optional<RunState> state;
  bool is_finished = false;
  bool has_other_layers = false;  ///< Than the new run, whose cfg may be the same file.
  /// The copy of its own cfg, if it has one.
  fs::path cfg;
};

struct StoredCheckpoint {
  fs::path weights;
  std::vector<fs::path> files;
  std::uint64_t seen = 0;
  bool is_start = false;  ///< Whether the new run was given one of its files.
  bool stays = false;
};

/// A damaged state tells nothing, and must not stop another run.
std::optional<RunState> readable_state_of(const fs::path& weights) {
  try {
    return find_state(weights);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::uint64_t samples_seen_by(const fs::path& weights, const Network& network) {
  try {
    return darknet::WeightsFile(weights).seen(network);
  } catch (const Error&) {
    return 0;
  }
}

/// Also clears up the partly written checkpoints, once for the whole run.
std::vector<StoredCheckpoint> stored_checkpoints(const StartingPoint& start,
                                                 const CheckpointNames& names) {
  std::map<fs::path, std::vector<fs::path>> files;
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(start.backup_folder, error)) {
    // A run that was killed while it wrote NAME left NAME.THREAD.part.
    const fs::path drafted = file.parent_path() / file.stem().stem();
    if (file.extension() == ".part" && names.is_checkpoint(weights_of(drafted))) {
      remove_drafts_of(drafted);
    }
    const fs::path weights = weights_of(file);
    if (names.is_checkpoint(weights) && fs::is_regular_file(file, error)) {
      files[weights].push_back(file);
    }
  }
  const auto is_start = [&](const fs::path& file) {
    return fs::equivalent(file, start.weights, error);
  };
  std::vector<StoredCheckpoint> stored;
  stored.reserve(files.size());
  for (const auto& [weights, parts] : files) {
    stored.push_back({weights, parts, samples_seen_by(weights, start.model.network),
                      std::ranges::any_of(parts, is_start)});
  }
  return stored;
}

/// Whether the run that is resumed wrote it. Histories tell that. Darknet's checkpoints have none,
/// and are taken to belong with one beside them from which the run `starts_here`.
bool is_of_resumed_run(const fs::path& weights, const StartingPoint& start,
                       const CheckpointNames& names, bool starts_here) {
  // These may be many and large, and are never written again.
  if (starts_here && (names.is_numbered(weights) || weights == names.averaged())) return true;
  const std::optional<RunState>& ours = start.state;
  if (!ours || ours->history.empty()) return starts_here;
  if (const std::optional<RunState> theirs = readable_state_of(weights)) {
    // A run that branched off an older checkpoint keeps the best of the other branch.
    if (weights == names.best() && ours->best_score && ours->best_score == theirs->best_score &&
        ours->seed == theirs->seed) {
      return true;
    }
    if (const std::optional<bool> agree = are_same_run(ours->history, theirs->history)) {
      return *agree;
    }
  }
  return starts_here && ours->history.front().iteration > 1;
}

/// Moves all the checkpoints into a new folder, unless the run resumes exactly where they end.
/// Those that lead up to its start stay in place too, and so do its best weights.
std::optional<EarlierRun> set_earlier_run_aside(const StartingPoint& start,
                                                const CheckpointNames& names) {
  std::vector<StoredCheckpoint> stored = stored_checkpoints(start, names);
  if (stored.empty()) return std::nullopt;
  const bool starts_here = std::ranges::any_of(stored, &StoredCheckpoint::is_start);
  for (StoredCheckpoint& one : stored) {
    const bool leads_up = one.seen <= start.model.seen || one.weights == names.best();
    one.stays =
        start.iterations_done() > 0 &&
        (one.is_start || (leads_up && is_of_resumed_run(one.weights, start, names, starts_here)));
  }
  const bool is_exact =
      start.state && (start.state->cfg_name.empty() || start.state->cfg_name == start.cfg_name);
  if (is_exact && std::ranges::all_of(stored, &StoredCheckpoint::stays)) return std::nullopt;

  const fs::path latest =
      std::ranges::max(stored, {}, [&](const StoredCheckpoint& one) {
        return std::tuple(is_present(one.weights) && one.weights != names.averaged(), one.seen,
                          one.weights == names.finished(), one.weights != names.best());
      }).weights;
  const fs::path folder = create_folder_for_earlier_run(start.backup_folder);
  EarlierRun earlier{folder, folder / latest.filename(), readable_state_of(latest),
                     latest == names.finished()};
  earlier.has_other_layers =
      earlier.state && earlier.state->network_checksum != checksum_of_shapes(start.model.network);
  earlier.cfg = copy_recorded_files(start.backup_folder, folder, base_name(start.cfg_name));
  for (const StoredCheckpoint& one : stored) {
    for (const fs::path& file : one.files) {
      if (one.stays) {
        link_or_copy(file, folder / file.filename());
      } else {
        move_into(folder, file);
      }
    }
  }
  return earlier;
}

/// Where the run is now, and the command that resumes it. If its state does not tell that, it is
/// taken to have had this run's.
std::string describe(const EarlierRun& earlier, const std::vector<std::string>& own_command,
                     bool is_cfg_rewritten) {
  const bool is_known = earlier.state && !earlier.state->command.empty();
  std::vector<std::string> words =
      with_file(is_known ? earlier.state->command : own_command, earlier.weights);
  // The cfg that it names has been edited since, so the run needs its copy.
  const auto cfg = std::ranges::find(words, earlier.cfg.filename(), [](const std::string& word) {
    return fs::path(word).filename();
  });
  const bool takes_copy =
      (earlier.has_other_layers || is_cfg_rewritten) && !earlier.cfg.empty() && cfg != words.end();
  if (takes_copy) *cfg = earlier.cfg;
  words.insert(words.end(), {"--backup", earlier.folder});
  std::string command = "gloam";
  for (const std::string& word : words) command += ' ' + shell_quoted(word);
  return fmt::format(
      "The earlier run was moved to {}. To resume it{}{}, run: {}", earlier.folder.string(),
      earlier.is_finished ? " with a higher max_batches" : "",
      earlier.has_other_layers && !takes_copy ? ", once its cfg has the layers that it had" : "",
      command);
}

/// Whether `save_samples` gives files such names.
bool is_sample_name(const fs::path& path) {
  const std::string stem = path.stem();
  const std::vector<std::string_view> parts = split(stem, '_');
  return path.extension() == ".png" && parts.size() == 3 && parts[0] == "aug" &&
         parse_number(parts[1]) && parse_number(parts[2]);
}

/// A chart, its CSV and the samples, as a run left them in a folder.
struct ChartFiles {
  ChartFiles(fs::path chart_folder, const fs::path& samples_folder, const std::string& title)
      : folder(std::move(chart_folder)), history(read_csv(folder / "chart.csv")) {
    std::error_code absent;
    for (const std::string& name :
         {std::string("chart.csv"), std::string("chart.png"), "chart_" + title + ".png"}) {
      if (fs::is_regular_file(folder / name, absent)) charts.push_back(folder / name);
    }
    for (const fs::path& file : fs::directory_iterator(
             samples_folder.empty() ? folder / "samples" : samples_folder, absent)) {
      if (is_sample_name(file)) samples.push_back(file);
    }
  }

  bool is_empty() const { return charts.empty() && samples.empty(); }
  bool is_of(const std::optional<RunState>& state) const {
    return state && are_same_run(state->history, history).value_or(false);
  }

  fs::path folder;
  std::vector<Record> history;
  std::vector<fs::path> charts;
  std::vector<fs::path> samples;
};

/// They go with the earlier run's checkpoints, unless they are known to be of yet another run.
void set_charts_aside(const ChartFiles& files, const std::optional<EarlierRun>& earlier,
                      train::Observer& observer) {
  if (files.is_empty()) return;
  for (const std::vector<fs::path>* const paths : {&files.charts, &files.samples}) {
    if (const auto input = std::ranges::find_if(*paths, is_input_of_run); input != paths->end()) {
      fail("{} is an input of this run, so it cannot be moved aside; rename it", input->string());
    }
  }
  const bool belongs = earlier && ChartFiles(earlier->folder, {}, "").is_empty() &&
                       (!earlier->state || files.history.empty() || files.is_of(earlier->state));
  const fs::path folder = belongs ? earlier->folder : create_folder_for_earlier_run(files.folder);
  for (const fs::path& chart : files.charts) move_into(folder, chart);
  if (!files.samples.empty()) create_folder(folder / "samples");
  for (const fs::path& sample : files.samples) move_into(folder / "samples", sample);
  if (!belongs) {
    observer.on_note(fmt::format("An earlier run's chart was moved to {}", folder.string()));
  }
}

/// A state file has only a sample of a long history, and the run's CSV has the rest.
std::vector<Record> history_before(const StartingPoint& start, const fs::path& chart_folder) {
  if (!start.state) return {};
  std::vector<Record> history = start.state->history;
  for (const fs::path& folder : {chart_folder, start.weights.parent_path()}) {
    const std::vector<Record> rows = read_csv(folder / "chart.csv");
    if (!are_same_run(start.state->history, rows).value_or(false)) continue;
    std::vector<Record> both;
    std::ranges::set_union(history, rows, std::back_inserter(both), {}, &Record::iteration,
                           &Record::iteration);
    history = std::move(both);
  }
  std::erase_if(history,
                [&](const Record& record) { return record.iteration > start.iterations_done(); });
  return history;
}

/// Runs with backup folders of their own may be started from one working folder.
void choose_chart_folder(RunFolders& folders, const StartingPoint& start,
                         train::Observer& observer) {
  std::error_code reported_when_writing;
  fs::create_directories(folders.chart, reported_when_writing);
  if (start.backup_lock.holds(folders.chart) || folders.chart_lock.try_lock(folders.chart)) return;
  observer.on_note(fmt::format("Another run is writing {}, so this run's chart is in {}",
                               (folders.chart / "chart.png").lexically_normal().string(),
                               start.backup_folder.string()));
  folders.chart = start.backup_folder;
  if (!folders.samples.empty()) folders.samples = start.backup_folder / "samples";
  observer.on_chart_folder(folders.chart);
}

/// Smaller samples are enlarged, so that their labels do not hide them.
constexpr int least_image_side = 400;

Image image_of_sample(const ConstView& input, int sample) {
  const Shape& shape = input.shape;
  const int zoom = divide_up(least_image_side, std::max(shape.w, shape.h));
  Image image{.width = shape.w * zoom, .height = shape.h * zoom};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      for (int c = 0; c < 3; ++c) {
        const float value = input(sample, shape.c < 3 ? 0 : c, y / zoom, x / zoom);
        image.pixels.push_back(std::lround(255 * std::clamp(value, 0.0F, 1.0F)));
      }
    }
  }
  return image;
}

}  // namespace

std::vector<std::string> with_file(std::vector<std::string> command, const fs::path& file) {
  const auto is_flag = [](const std::string& word) { return word.starts_with('-'); };
  if (!file.empty()) {
    command.insert(std::ranges::find_if(command, is_flag), is_flag(file) ? "." / file : file);
  }
  return command;
}

void lock_backup_folder(PathLock& lock, const fs::path& folder) {
  if (lock.try_lock(folder)) return;
  fail("another training run is writing to {}; wait for it to end, or choose another backup folder",
       folder.string());
}

fs::path create_numbered_folder(const fs::path& stem) {
  for (int number = 1;; ++number) {
    fs::path folder = fs::path(stem).concat(fmt::format("-{}", number)).lexically_normal();
    if (is_present(folder)) continue;
    create_folder(folder);
    return folder;
  }
}

fs::path create_folder_for_earlier_run(const fs::path& folder) {
  return create_numbered_folder(folder / "earlier-run");
}

void move_into(const fs::path& folder, const fs::path& file) {
  const fs::path destination = folder / file.filename();
  std::error_code error;
  // A relative link would lead nowhere from there, and no file is renamed to another disk.
  if (!fs::is_symlink(file, error)) {
    fs::rename(file, destination, error);
    if (!error) return;
  }
  if (is_present(file)) link_or_copy(file, destination);
  fs::remove(file, error);
  if (error) fail("cannot move {} to {}: {}", file.string(), folder.string(), error.message());
}

bool belong_to_another_run(const CheckpointNames& names, std::span<const Record> history) {
  const fs::path replaced[] = {names.rolling(), names.stopped(), names.finished()};
  return std::ranges::any_of(replaced, [&](const fs::path& weights) {
    const std::optional<RunState> state = readable_state_of(weights);
    return state && !are_same_run(history, state->history).value_or(true);
  });
}

RunFolders prepare_folders(StartingPoint& start, const train::Settings& settings,
                           const CheckpointNames& names, train::Observer& observer,
                           Diagnostics& warnings) {
  create_folder(start.backup_folder);
  lock_backup_folder(start.backup_lock, start.backup_folder);
  RunFolders folders{settings.chart_folder, settings.samples_folder};
  if (!folders.chart.empty()) {
    choose_chart_folder(folders, start, observer);
    folders.history = history_before(start, folders.chart);
  }

  const std::optional<EarlierRun> earlier = set_earlier_run_aside(start, names);
  if (earlier) observer.on_note(describe(*earlier, start.command, settings.is_cfg_rewritten));
  const std::string title = base_name(settings.cfg);
  try {
    if (earlier && !start.backup_lock.holds(folders.chart)) {
      const ChartFiles beside(start.backup_folder, {}, title);
      if (beside.is_of(earlier->state)) set_charts_aside(beside, earlier, observer);
    }
    if (folders.chart.empty()) return folders;
    const ChartFiles files(folders.chart, folders.samples, title);
    // Rows past the start are of iterations that a kill undid, unless the run has moved elsewhere.
    const bool continues = !earlier && files.is_of(start.state) &&
                           (start.backup_lock.holds("." / start.weights.parent_path()) ||
                            files.history.back().iteration <= start.iterations_done());
    if (!continues) set_charts_aside(files, earlier, observer);
  } catch (const Error& error) {
    warnings.warn({}, "there will be no chart and no samples: {}", error.what());
    folders.chart.clear();
    folders.samples.clear();
  }
  return folders;
}

void save_samples(const fs::path& folder, const data::MiniBatch& batch, std::int64_t iteration,
                  int subdivision, std::span<const std::string> names) {
  create_folder(folder);
  const int samples = batch.input.shape.n;
  for (int sample = 0; sample < samples; ++sample) {
    const Image image = image_of_sample(batch.input, sample);
    std::span<const data::Object> objects;
    if (!batch.objects.empty()) objects = batch.objects[sample];
    media::write_image(
        folder / fmt::format("aug_{}_{}.png", iteration, subdivision * samples + sample),
        data::draw_objects(image, objects, names));
  }
}

}  // namespace gloam::checkpoint
