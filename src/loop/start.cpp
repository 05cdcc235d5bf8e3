#include "loop/start.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/file.h"
#include "base/whole_file.h"
#include "darknet/data_file.h"
#include "darknet/edited_section.h"
#include "loop/checkpoint.h"
#include "loop/checkpoint_names.h"
#include "loop/facts.h"
#include "train/refusals.h"
#include "train/schedule.h"

namespace gloam::loop {
namespace {

/// Short enough to type, and the same on all ranks.
std::uint64_t random_seed(ranks::Group& group) {
  const std::uint64_t own = std::random_device{}() % 1'000'000;
  return group.broadcast(ranks::Parcel::of(own)).take<std::uint64_t>();
}

darknet::Section read_settings_data(const Settings& settings, Warnings& warnings) {
  darknet::Section data = settings.data.empty() ? darknet::Section("data", {})
                                                : darknet::read_data_file(settings.data, warnings);
  for (const auto& [key, value] : settings.data_overrides) data = with_option(data, key, value);
  return data;
}

}  // namespace

Start::Start(const Settings& settings, const TaskMaker& maker, const Observer& observer,
             Warnings& warnings)
    : data(read_settings_data(settings, warnings)),
      model{darknet::read_cfg(settings.cfg, warnings)},
      batching(train::read_batching(model.cfg.net, warnings)),
      last_iteration(model.cfg.net.integer("max_batches", 0, darknet::not_negative)) {
  std::vector<std::string> problems;
  const auto check = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      if (std::ranges::count(problems, error.what()) == 0) problems.emplace_back(error.what());
    }
  };

  if (!settings.weights.empty() && !settings.clear) {
    check([&] { state = find_state(settings.weights); });
  }
  ranks::Group& group = *settings.group;
  const std::uint64_t random = random_seed(group);
  seed = settings.seed.value_or(state ? state->seed : random);
  check([&] { load_weights(settings, warnings); });
  if (problems.empty()) check([&] { check_state(settings, warnings); });
  // The labels can be checked without the weights, but not without the layers.
  if (model.network.layers.empty()) {
    Warnings repeated;
    check([&] { model = load_structure(model.cfg, settings.dialect, repeated); });
  }
  check([&] { train::refuse_unsupported_training(model.cfg, batching); });
  check([&] { train::require_subdivisions_for(group.size(), batching, model.cfg.net); });
  check([&] { train::read_schedule(model.cfg.net); });
  check([&] { check_length(settings, maker.kind, warnings); });
  check([&] {
    const bool is_given = !settings.backup_folder.empty();
    backup_folder = is_given ? settings.backup_folder : data.folder("backup").value_or("backup");
    if (!group.leads()) return;
    require_writable_folder(backup_folder, is_given ? Location{} : data.where("backup"));
  });
  for (const std::string_view key : CheckpointNames::period_keys) {
    check([&] { data.integer(key, 1, darknet::positive); });
  }
  if (!model.network.layers.empty()) {
    const auto wants_to_stop = [&observer] { return observer.wants_to_stop(); };
    check([&] {
      task =
          maker.make({model, data, batching, seed, settings.run, warnings, wants_to_stop, group});
    });
  }
  if (!problems.empty()) {
    warnings.summarize();
    fail("{}", fmt::join(problems, "\n"));
  }
  if (group.size() > 1) confirm_with_ranks(settings);
  if (state && state->training_fingerprint != task.fingerprint) {
    warnings.add({state_path(settings.weights).string()},
                 "this run was trained on other samples or labels, so it will go on differently");
  }
}

void Start::confirm_with_ranks(const Settings& settings) const {
  const auto list = [&](std::string_view key) {
    const darknet::Option* const option = data.find(key);
    return option ? ", " + option->value : "";
  };
  const bool is_on_gpu = settings.run.backend == Backend::cuda;
  const ranks::Fact facts[] = {
      cfg_fact(model.cfg),
      weights_fact(settings.weights),
      {"-clear", settings.clear},
      {"the state file, " + state_path(settings.weights).string(),
       state ? checksum(encode_state(*state)) : 0},
      {"the training samples or their labels" + list("train"), task.fingerprint},
      {"the validation samples or their labels" + list("valid"), task.validation_fingerprint},
      {"the score that is measured", task.scoring ? task.scoring->fingerprint : 0},
      {"--seed", seed},
      {"--dialect", static_cast<std::uint64_t>(model.conventions.fork.dialect)},
      {"the use of a GPU", is_on_gpu},
      {"--precision", static_cast<std::uint64_t>(settings.run.precision)}};
  ranks::confirm_same(*settings.group, facts);
}

void Start::load_weights(const Settings& settings, Warnings& warnings) {
  if (settings.weights.empty()) {
    model = load_structure(model.cfg, settings.dialect, warnings);
    model.parameters = parameters_to_train(model, seed);
    return;
  }
  const bool keeps_dialect = state && settings.dialect == Dialect::automatic;
  model = load_to_train(model.cfg, darknet::WeightsFile(settings.weights),
                        keeps_dialect ? state->dialect : settings.dialect, seed, warnings);
  if (settings.clear) model.seen = 0;
}

void Start::check_state(const Settings& settings, Warnings& warnings) {
  if (model.seen == 0) {
    state.reset();
    return;
  }
  const std::string file = state_path(settings.weights).string();
  std::string fault;
  if (!state) {
    fault = is_present(file) ? "belongs to other weights" : "is not there";
  } else if (state->network_checksum != checksum(model.network)) {
    fault = "belongs to a cfg with other layers";
  } else if (state->batch != batching.batch()) {
    fault = fmt::format("is for a batch of {}, not {}", state->batch, batching.batch());
  } else if (!state->history.empty() && state->history.back().iteration != iterations_done()) {
    fault = "is from another iteration";
  }
  if (!fault.empty()) {
    state.reset();
    if (last_iteration > 0 && iterations_done() >= last_iteration) return;
    warnings.add({settings.weights.string()},
                 "going on after iteration {} from the weights alone, with no momentum, as Darknet "
                 "does, because {} {}",
                 iterations_done(), file, fault);
    return;
  }
  for (const darknet::Section& section : model.cfg.layers) {
    if (!section.flag("flipped")) continue;
    section.reject("flipped", "would turn round what {} has already unflipped; remove it",
                   settings.weights.string());
  }
  if (state && seed != state->seed) {
    warnings.add({file}, "this run had the seed {}, so with the seed {} it will go on differently",
                 state->seed, seed);
  }
}

void Start::check_length(const Settings& settings, Kind kind, Warnings& warnings) const {
  const darknet::Section& net = model.cfg.net;
  if (batching.batch() == 1) {
    warnings.add(net.where("batch"),
                 "batch=1 is likely the setting for testing, and training is likely to diverge; "
                 "set a batch such as 64, with subdivisions to make it fit");
  }
  if (last_iteration == 0) {
    // Only Darknet's classifiers take that for no end.
    if (kind == Kind::classifier) return;
    fail_at(net.where("max_batches"),
            "[net] needs max_batches, the number of iterations to train, such as max_batches=2000");
  }
  const darknet::Option* const policy = net.find("policy");
  for (const double step : net.numbers("steps")) {
    if (!policy || policy->value != "steps" || step <= last_iteration) continue;
    warnings.add(net.where("steps"),
                 "the step at {} lies past max_batches={}, so the rate never changes there; steps "
                 "are usually at 80% and 90% of it",
                 step, last_iteration);
  }
  if (std::cmp_greater_equal(model.seen / batching.batch(), last_iteration)) {
    fail_at({settings.weights.string()},
            "these weights are at iteration {}, and {} has max_batches={}, so nothing is left to "
            "train; use -clear to count from 0, or raise max_batches",
            model.seen / batching.batch(), to_string(net.where("max_batches")), last_iteration);
  }
}

}  // namespace gloam::loop
