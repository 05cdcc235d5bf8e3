#include "train/training.h"

#include "darknet/model.h"
#include "train/distributed/group.h"
#include "train/loop/loop.h"

namespace gloam::train {
namespace {

/// The command line checks its own flags. This is for the libraries, so it uses their names.
void check_settings(Kind kind, const Settings& settings) {
  if (kind == Kind::text) {
    if (settings.data.empty()) fail("the path of the text to learn from is empty");
    if (settings.measure_score) {
      fail(
          "measure_score needs a score, which a model of text lacks; watch validation_loss "
          "instead");
    }
  }
  if (kind == Kind::classifier && settings.data.empty()) {
    fail("the path of the .data file is empty");
  }
  if (settings.map_epochs < 1) {
    fail("map_epochs is {}, but must be at least 1", settings.map_epochs);
  }
  require_fraction(settings.iou_threshold, "IoU threshold");
}

}  // namespace

Kind kind_of_cfg(const std::filesystem::path& cfg, Dialect dialect) {
  Diagnostics reported_by_the_run;
  const Network network =
      load_structure(darknet::read_cfg(cfg, reported_by_the_run), dialect, reported_by_the_run)
          .network;
  if (!network.heads.empty()) return Kind::detector;
  return network.input_shape().pixels() == 1 ? Kind::text : Kind::classifier;
}

Pace measure_pace(Settings settings, double seconds) {
  const Kind kind = settings.kind ? *settings.kind : kind_of_cfg(settings.cfg, settings.dialect);
  settings.group = &distributed::Group::alone();
  settings.measure_score = false;
  return loop::rehearse(settings, loop::task_maker(kind, settings), seconds);
}

Outcome run(Settings settings, Observer& observer) {
  const Kind kind = settings.kind ? *settings.kind : kind_of_cfg(settings.cfg, settings.dialect);
  check_settings(kind, settings);
  if (!settings.group) settings.group = &distributed::Group::alone();
  return loop::run(settings, loop::task_maker(kind, settings), observer);
}

}  // namespace gloam::train
