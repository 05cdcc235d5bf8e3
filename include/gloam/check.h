#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "gloam/error.h"
#include "gloam/export.h"
#include "gloam/model.h"
#include "gloam/options.h"
#include "gloam/suspects.h"

namespace gloam {

struct CheckOptions {
  /// If not empty, some training images are drawn there with their labels. It replaces no file.
  std::filesystem::path contact_sheet;
  Dialect dialect = Dialect::automatic;
  /// For reading the data set. 0 asks for one on each core.
  int threads = 0;
};

struct LabelCheckOptions {
  /// If not empty, the likeliest suspects are shown there as crops, on one HTML page.
  std::filesystem::path page;
  RunOptions run;
  /// These two are as in EvaluateOptions.
  std::string layout;
  std::function<void(std::size_t done, std::size_t total)> on_progress;
};

struct CheckReport {
  /// Errors first, and then warnings.
  std::vector<Diagnostic> problems;
  /// Sentences on what the files were found to be, and on what could not be checked.
  std::vector<std::string> notes;
  /// Empty if none was written. It has a number if the name was taken.
  std::filesystem::path contact_sheet;
  /// Only from `check_labels`. The likeliest mistake comes first.
  std::vector<Suspect> suspects{};

  /// Whether no problem is an error.
  bool ok() const {
    return std::ranges::count(problems, Severity::error, &Diagnostic::severity) == 0;
  }
};

/// Finds every mistake in a project, as `gloam check` does. The files are a project's folder, a
/// model's name, or any of a .data file, a cfg and weights, in any order. What is wrong in them is
/// returned. It throws Error only if it cannot tell what to check.
GLOAM_API CheckReport check(const std::vector<std::filesystem::path>& files,
                            const CheckOptions& options = {});

/// Ranks the labels that may be wrong or missing, as `gloam check DATA --model M` does. `data` is
/// as for `evaluate_detector`, and the images of every split are examined. Faulty data throws
/// Error, and warnings are returned as problems.
GLOAM_API CheckReport check_labels(const Model& model, const std::filesystem::path& data,
                                   const LabelCheckOptions& options = {});

}  // namespace gloam
