#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/session.h"
#include "gloam/suspects.h"
#include "tools/validate/validate.h"

/// `gloam check DATA --model M`: ranks the labels that a model disagrees with. It writes no file.
namespace gloam::audit {

struct Ranking {
  /// The likeliest mistake comes first.
  std::vector<Suspect> suspects;
  train::Coverage coverage;
  /// The boxes, or a classifier's images, of the classes that the model has.
  std::int64_t labels = 0;
  /// Those where the model's best answer is the label's class.
  std::int64_t confirmed = 0;
  /// All the labelled boxes of each image that has a suspect.
  std::map<std::filesystem::path, std::vector<Box>> boxes;
  ImageOptions image_options;

  /// Such as "The model agrees with 410 of 450 labels, in 120 images".
  std::string summary() const;
  /// The error to report if images were skipped.
  std::string shortfall() const;
};

/// Examines the images of every split. Only the request's data, `layout`, `fit` and callbacks are
/// used. It throws Error as scoring does.
Ranking rank_labels(engine::Session& session, validate::Request request);

/// Such as "wrong_class".
std::string_view word_for(SuspectKind kind);

/// Such as "labelled cat, but looks like dog (87%)".
std::string describe(const Suspect& suspect);

}  // namespace gloam::audit
