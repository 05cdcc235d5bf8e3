#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "gloam/results.h"

namespace gloam {

enum class SuspectKind {
  wrong_class,   ///< The model takes the object, or the image, for another class.
  missing,       ///< The model finds an object that has no label.
  misplaced,     ///< The model finds the object, but its box is elsewhere or of another size.
  nothing_seen,  ///< The model finds nothing where the label is.
};

/// A likely mistake in a data set's labels. Boxes are in pixels of the upright image, and a
/// classifier's suspects have none.
struct Suspect {
  SuspectKind kind = SuspectKind::wrong_class;
  /// From 0 to 1. It ranks the suspects, and is not the chance that the label is wrong.
  float score = 0;
  std::filesystem::path image;
  /// The class of the label. It is empty if that is `missing`.
  std::string label;
  std::optional<Box> label_box;
  /// The class that the model finds. It is empty for `nothing_seen`.
  std::string found;
  std::optional<Box> found_box;
  /// The model's own score for what it finds.
  float found_score = 0;
};

}  // namespace gloam
