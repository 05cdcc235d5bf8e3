#include "loop/archive.h"

#include <algorithm>

#include "base/file.h"
#include "base/whole_file.h"
#include "darknet/weights_writer.h"
#include "loop/checkpoint.h"
#include "loop/diagnosis.h"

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

}  // namespace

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
             .batch = start.batching.batch()},
      latest_(start.iterations_done() > 0 ? settings.weights : ""),
      may_have_stored_best_(start.iterations_done() > 0) {
  const darknet::DialectChoice& fork = start.model.conventions.fork;
  if (fork.is_explicit) state_.dialect = fork.dialect;
  if (start.state) {
    state_.best_score = start.state->best_score;
    state_.history = start.state->history;
  }
  create_folder(start.backup_folder);
  // Permissions do not tell of a disk that is full or takes no files.
  const std::filesystem::path trial = names_.stopped() += ".trial";
  write_whole_file(trial, "gloam");
  std::error_code ignored;
  std::filesystem::remove(trial, ignored);
}

void Archive::save(const train::Trainer& trainer, std::span<const std::filesystem::path> paths) {
  if (paths.empty()) return;
  const darknet::Model& model = start_.model;
  const auto bytes_of = [&](const Buffer& parameters, const std::filesystem::path& path) {
    if (!are_finite(parameters.span())) {
      throw Error(diagnose(model.network, parameters.span(), {trainer.iterations()}));
    }
    return weights_bytes(path, model, parameters.span(), trainer.seen(), warnings_);
  };
  const std::string weights = bytes_of(trainer.parameters(), paths.front());
  state_.trainer = trainer.state();
  turn_as_saved(model.network, state_.trainer);

  for (const std::filesystem::path& path : paths) {
    const bool is_rolling = path == names_.rolling() || path == names_.stopped();
    if (is_rolling && !state_.trainer.average.empty()) {
      observer_.on_saving(names_.averaged());
      remove_drafts_of(names_.averaged());
      write_whole_file(names_.averaged(),
                       bytes_of(trainer.averaged_parameters(), names_.averaged()));
    }
    observer_.on_saving(path);
    write_checkpoint(path, weights, state_);
    latest_ = path;
  }
  state_.trainer = {};
}

std::optional<float> Archive::score_of_stored_best(const Scoring& scoring) const {
  const std::filesystem::path path = names_.best();
  if (!is_present(path)) return std::nullopt;
  try {
    const std::optional<RunState> state = find_state(path);
    if (state && state->network_checksum == state_.network_checksum) return state->best_score;
    Warnings unheard;
    const Buffer parameters = darknet::WeightsFile(path).read(start_.model.network, unheard);
    const std::optional<Score> score = scoring.measure(parameters.span());
    return score ? std::optional(score->value) : std::nullopt;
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
