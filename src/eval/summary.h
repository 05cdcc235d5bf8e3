#pragma once

#include <string>

#include "eval/scores.h"
#include "eval/survey.h"

namespace gloam::eval {

/// Such as "mAP@0.50".
std::string metric_name(const ScoreOptions& options);

/// All that a reader must know to compare the score with another, in one sentence.
std::string describe_protocol(const ScoreOptions& options, const Search& search,
                              bool has_annotations);

/// The lines of AlexeyAB's Darknet, or under COCO's protocol those of pycocotools. Scripts parse
/// them, so every space counts.
std::string summary_lines(const Scores& scores);

}  // namespace gloam::eval
