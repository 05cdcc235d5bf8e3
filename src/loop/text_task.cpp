#include "loop/text_task.h"

#include "data/problems.h"
#include "data/text_source.h"

namespace gloam::loop {
namespace {

Task make_text_task(const TextFiles& files, const Setup& setup) {
  const auto alphabet = data::Alphabet::of(setup.model, files.is_tokenized);
  if (setup.batching.time_steps == 1 && !setup.model.network.step_values.empty()) {
    setup.warnings.add(setup.model.cfg.net.where("time_steps"),
                       "with one time step no gradient reaches earlier symbols; this is likely a "
                       "cfg for generating, so set time_steps=32 or more to train");
  }

  Task task;
  data::Problems problems;
  const auto source_of = [&](const std::filesystem::path& path) {
    return std::make_unique<data::TextSource>(data::Text::read(path, alphabet), setup.batching);
  };
  problems.attempt([&] { task.training = source_of(files.training); });
  if (!files.validation.empty()) {
    problems.attempt([&] { task.validation = source_of(files.validation); });
  }
  problems.throw_if_any();
  return task;
}

}  // namespace

TaskMaker text_task(const TextFiles& files) {
  return {Kind::text, [files](const Setup& setup) { return make_text_task(files, setup); }};
}

}  // namespace gloam::loop
