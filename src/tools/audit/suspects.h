#pragma once

#include "tools/audit/audit.h"

namespace gloam::audit {

/// Below this score, a disagreement is seldom the label's fault.
constexpr double least_suspicion = 0.25;

/// Both leave the suspects in the order of the images.
Ranking find_suspects(const validate::DetectorResult& result);
Ranking find_suspects(const validate::ClassifierResult& result);

/// How strongly a finding with the score `rival`, and this chance of being right, speaks against a
/// label that the model gives the score `own`. A model that was trained on a wrong label has half
/// learnt it, so `own` need not be small, and the rival need not even win.
inline double contradiction(double chance, double rival, double own) {
  return chance * rival / (rival + own);
}

}  // namespace gloam::audit
