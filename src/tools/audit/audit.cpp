#include "tools/audit/audit.h"

#include <algorithm>
#include <functional>

#include "core/base/text.h"
#include "tools/audit/suspects.h"

namespace gloam::audit {
namespace {

/// Far below `detect`'s threshold, since a briefly trained model gives low scores to all it finds.
constexpr float least_detection_score = 0.01F;
constexpr float audit_nms_threshold = 0.5F;

}  // namespace

std::string Ranking::summary() const {
  return fmt::format("The model agrees with {} of {}, in {}", confirmed, counted(labels, "label"),
                     counted(coverage.scored, "image"));
}

std::string Ranking::shortfall() const {
  return fmt::format(
      "only {} of {} images were examined; restore the others, or remove their labels and lines",
      coverage.scored, coverage.listed());
}

Ranking rank_labels(engine::Session& session, validate::Request request) {
  EvaluateOptions& options = request.options;
  options.split = Split::all;
  Ranking ranking;
  if (session.model().is_detector()) {
    options.protocol = EvaluationProtocol::coco;
    options.min_score = least_detection_score;
    options.nms_threshold = audit_nms_threshold;
    ranking = find_suspects(validate::score_detector(session, request));
  } else {
    ranking = find_suspects(validate::score_classifier(session, request));
  }
  std::ranges::stable_sort(ranking.suspects, std::greater{}, &Suspect::score);
  if (2 * ranking.confirmed < ranking.labels) {
    Diagnostics(options.on_warning)
        .warn({request.data},
              "the model agrees with under half of the labels, so many suspects are its own "
              "mistakes; check that it numbers the classes as they do, or train it for longer");
  }
  return ranking;
}

std::string_view word_for(SuspectKind kind) {
  switch (kind) {
    case SuspectKind::wrong_class: return "wrong_class";
    case SuspectKind::missing: return "missing";
    case SuspectKind::misplaced: return "misplaced";
    case SuspectKind::nothing_seen: break;
  }
  return "nothing_seen";
}

std::string describe(const Suspect& suspect) {
  const std::string label = excerpt(suspect.label);
  const std::string found =
      fmt::format("{} ({:.0f}%)", excerpt(suspect.found), 100 * suspect.found_score);
  switch (suspect.kind) {
    case SuspectKind::wrong_class:
      return fmt::format("labelled {}, but looks like {}", label, found);
    case SuspectKind::missing: return "no label, but looks like " + found;
    case SuspectKind::misplaced: return "the box does not fit this " + found;
    case SuspectKind::nothing_seen: break;
  }
  return fmt::format("labelled {}, but the model sees nothing", label);
}

}  // namespace gloam::audit
