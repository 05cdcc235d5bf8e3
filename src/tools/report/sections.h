#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "tools/audit/audit.h"
#include "tools/validate/validate.h"
#include "train/score/scores.h"

/// The parts of the page, each as HTML. The .html files beside this one are fmt's format strings.
/// Whatever a user wrote must be `escaped` before it goes into one.
namespace gloam::report {

/// Any bytes as text for an element or a quoted attribute, with an ellipsis past so many
/// characters.
std::string escaped(const std::string& text, int most_characters = 200);

/// An entry of a legend. `kind` is a class of the style sheet, and `text` is HTML.
std::string legend_key(std::string_view kind, std::string_view text);

// Each chart is an SVG element, with any legend after it.

/// A few classes each get a colour; many are drawn faintly behind their mean. Each must have
/// objects.
std::string precision_recall_chart(std::span<const score::ClassScores* const> classes);

/// One class's curve, small and without axes.
std::string thumbnail_chart(const score::ClassScores& scores);

/// Precision, recall and F1 against the threshold, with the best marked.
std::string threshold_chart(const score::Scores& scores);

/// Whether a matrix has a row and a column for `score::no_class`, which only a detector needs.
enum class Background { shown, hidden };

/// The matrix of the classes that occur, or of the commonest if they are many, and the pairs that
/// are confused most.
std::string confusion_matrix(const score::Confusions& confusions,
                             std::span<const std::string> names,
                             Background background = Background::shown);

/// The images with the most mistakes, embedded, with their boxes over them. One that can no longer
/// be read is a warning.
std::string worst_images(const score::TestSet& set, const score::ScoreOptions& options,
                         Diagnostics& warnings);

/// The same for a classifier: the wrong answers that have the highest scores.
std::string worst_images(const validate::ClassifierResult& result, Diagnostics& warnings);

/// The first so many suspects, each as a crop with the label's box and the model's.
std::string suspect_cards(const audit::Ranking& ranking, std::size_t count, Diagnostics& warnings);

}  // namespace gloam::report
