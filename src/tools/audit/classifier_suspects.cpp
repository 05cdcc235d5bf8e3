// The images that a classifier takes for another class than their label's.

#include "tools/audit/reliability.h"
#include "tools/audit/suspects.h"

namespace gloam::audit {

Ranking find_suspects(const validate::ClassifierResult& result) {
  std::vector<Trial> trials;
  trials.reserve(result.answers.size());
  for (const validate::Answer& answer : result.answers) {
    trials.push_back({answer.predicted, logit(answer.score), answer.predicted == answer.truth});
  }
  const Reliability reliability(trials);

  Ranking ranking{.coverage = result.coverage,
                  .labels = std::ssize(result.answers),
                  .image_options = result.image_options};
  for (const validate::Answer& answer : result.answers) {
    if (answer.predicted == answer.truth) {
      ++ranking.confirmed;
      continue;
    }
    const double suspicion =
        contradiction(reliability.chance(answer.predicted, logit(answer.score)), answer.score,
                      answer.truth_score);
    if (suspicion >= least_suspicion) {
      ranking.suspects.push_back({.score = static_cast<float>(suspicion),
                                  .image = answer.path,
                                  .label = result.names[answer.truth],
                                  .found = result.names[answer.predicted],
                                  .found_score = answer.score});
    }
  }
  return ranking;
}

}  // namespace gloam::audit
