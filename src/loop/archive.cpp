#include "loop/archive.h"

#include <algorithm>
#include <cmath>

#include "base/file.h"
#include "base/output.h"
#include "darknet/weights_writer.h"
#include "loop/checkpoint.h"
#include "loop/diagnosis.h"
#include "media/images.h"

namespace gloam::loop {
namespace {

/// The state's arrays must follow the weights, which are saved with their filters first.
void turn_as_saved(const darknet::Network& network, train::TrainerState& state) {
  for (std::vector<float>* const values :
       {&state.momentum, &state.first_moments, &state.second_moments, &state.average}) {
    for (const darknet::ParameterArray& array : network.parameters) {
      if (values->empty() || !array.is_transposed) continue;
      const std::span<float> own = std::span(*values).subspan(array.offset, array.shape.size());
      std::ranges::copy(darknet::with_filters_first(own, array.shape), own.begin());
    }
  }
}

/// Whether one history is the beginning of the other.
bool are_one_run(const RunState& one, const RunState& other) {
  const auto [mine, theirs] =
      std::ranges::mismatch(one.history, other.history, [](const Record& a, const Record& b) {
        return a.iteration == b.iteration && a.loss == b.loss;
      });
  return mine == one.history.end() || theirs == other.history.end();
}

bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code absent;
  return std::filesystem::equivalent(one, other, absent);
}

}  // namespace

Snapshot::Snapshot(const train::Trainer& trainer)
    : iteration(trainer.iterations()),
      seen(trainer.seen()),
      parameters(trainer.parameters()),
      averaged_parameters(trainer.averaged_parameters()),
      state(trainer.state()) {}

Archive::Archive(const Start& start, const Settings& settings, Kind kind, Observer& observer,
                 Warnings& warnings)
    : start_(start),
      observer_(observer),
      warnings_(warnings),
      names_(start.backup_folder / base_name(settings.cfg),
             {kind, speaks_pjreddie(start.model), start.last_iteration, start.batching.batch(),
              start.task.training->epoch()},
             start.data),
      state_{.network_checksum = checksum(start.model.network),
             .seed = start.seed,
             .batch = start.batching.batch(),
             .training_fingerprint = start.task.fingerprint},
      latest_(start.iterations_done() > 0 ? settings.weights : ""),
      latest_iteration_(start.iterations_done()),
      may_have_stored_best_(start.iterations_done() > 0) {
  const darknet::DialectChoice& fork = start.model.conventions.fork;
  if (fork.is_explicit) state_.dialect = fork.dialect;
  if (start.state) {
    state_.best_score = start.state->best_score;
    state_.scoring_fingerprint = start.state->scoring_fingerprint;
    state_.history = start.state->history;
  }
  if (const std::optional<Scoring>& scoring = start.task.scoring) {
    if (state_.best_score && state_.scoring_fingerprint != scoring->fingerprint) {
      warnings.add({state_path(settings.weights).string()},
                   "the best score so far is by another metric or on other images, so {} will be "
                   "scored again",
                   names_.best().string());
      state_.best_score.reset();
    }
    state_.scoring_fingerprint = scoring->fingerprint;
  }
  // The run may have been killed before its checkpoint was proven.
  if (is_same_file(latest_, names_.rolling()) && is_present(previous_path(names_.rolling()))) {
    displaced_from_ = names_.rolling();
    proven_ = previous_path(displaced_from_);
  }
  create_folder(start.backup_folder);
}

void Archive::save(Snapshot snapshot, std::span<const std::filesystem::path> paths) {
  const darknet::Model& model = start_.model;
  const auto bytes_of = [&](const Buffer& parameters, const std::filesystem::path& path) {
    if (!are_finite(parameters.span())) {
      throw Diverged(diagnose(model.network, parameters.span(), {snapshot.iteration}));
    }
    return weights_bytes(path, model, parameters.span(), snapshot.seen, warnings_);
  };
  const std::string weights = bytes_of(snapshot.parameters, paths.front());
  snapshot.parameters = {};
  std::erase_if(state_.history,
                [&](const Record& record) { return record.iteration > snapshot.iteration; });
  state_.trainer = std::move(snapshot.state);
  turn_as_saved(model.network, state_.trainer);

  for (const std::filesystem::path& path : paths) {
    const bool is_rolling = path == names_.rolling() || path == names_.stopped();
    if (is_rolling && !state_.trainer.average.empty()) {
      observer_.on_saving(names_.averaged());
      remove_drafts_of(names_.averaged());
      write_file(names_.averaged(), bytes_of(snapshot.averaged_parameters, names_.averaged()),
                 Sync::yes);
    }
    observer_.on_saving(path);
    if (is_rolling) keep_if_proven(path);
    write_checkpoint(path, weights, state_);
    if (path == names_.best()) continue;
    latest_ = path;
    latest_iteration_ = snapshot.iteration;
    is_latest_proven_ = false;
  }
  state_.trainer = {};
}

void Archive::keep_if_proven(const std::filesystem::path& path) {
  if (!displaced_from_.empty() || !is_same_file(path, proven_)) return;
  keep_as_previous(path);
  displaced_from_ = path;
  proven_ = previous_path(path);
}

void Archive::note_loss(float loss) {
  // A run can explode for several iterations before anything overflows.
  constexpr float most_growth = 1000;
  const float first = state_.history.empty() ? loss : state_.history.front().loss;
  if (is_latest_proven_ || std::abs(loss) > most_growth * std::max(std::abs(first), 1.0F)) return;
  settle();
  displaced_from_.clear();
  proven_ = latest_;
  is_latest_proven_ = true;
}

void Archive::settle() const {
  remove_previous(names_.rolling());
  remove_previous(names_.stopped());
}

std::string Archive::fall_back() {
  if (!displaced_from_.empty() && restore_previous(displaced_from_)) proven_ = displaced_from_;
  if (!proven_.empty()) return "the last good checkpoint is " + proven_.string();
  if (latest_.empty()) return "no checkpoint had been saved yet";
  return fmt::format("{} is from just before, and may be ruined too", latest_.string());
}

std::optional<float> Archive::score_of_stored_best(const Scoring& scoring) const {
  const std::filesystem::path path = names_.best();
  if (!is_present(path)) return std::nullopt;
  try {
    const std::optional<RunState> state = find_state(path);
    // A run that began from weights alone cannot tell whose they are, until it has a best.
    const bool takes_any = state_.history.front().iteration > 1 && !state_.best_score;
    if (!takes_any && !(state && are_one_run(*state, state_))) {
      warnings_.add({path.string()},
                    "these weights are another run's, and this run's next best will replace them; "
                    "to keep them, copy them away now");
      return std::nullopt;
    }
    if (state && state->network_checksum == state_.network_checksum &&
        state->scoring_fingerprint == scoring.fingerprint) {
      return state->best_score;
    }
    Warnings unheard;
    const Buffer parameters = darknet::WeightsFile(path).read(start_.model.network, unheard);
    const std::optional<Score> score = scoring.measure(parameters.span());
    return score ? std::optional(score->value) : std::nullopt;
  } catch (const media::OutOfMemory&) {
    throw;
  } catch (const ranks::Failure&) {
    throw;
  } catch (const Error& error) {
    warnings_.add({}, "{} cannot be scored, so a new one may replace it: {}", path.string(),
                  error.what());
    return std::nullopt;
  }
}

void Archive::heed_stored_best(const Scoring& scoring) {
  if (!std::exchange(may_have_stored_best_, false)) return;
  state_.best_score = std::max(state_.best_score, score_of_stored_best(scoring));
}

bool Archive::note_score(float score) {
  std::optional<float>& best = state_.best_score;
  state_.history.back().score = score;
  if (best && score <= *best) return false;
  best = score;
  return true;
}

}  // namespace gloam::loop
