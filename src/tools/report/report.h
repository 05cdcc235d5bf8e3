#pragma once

#include <filesystem>
#include <string>

#include "gloam/error.h"
#include "tools/audit/audit.h"
#include "tools/validate/validate.h"
#include "train/evaluation.h"

/// The reports of `val`, `detector map` and `check --model`. Each is one HTML page that needs no
/// script, network or other file.
namespace gloam::report {

/// Makes the folder, and returns the path of its page. Throws Error if that cannot be written, or
/// is a file of another kind, so call it before the evaluation starts.
std::filesystem::path prepare(const std::filesystem::path& folder);

/// `model` is the page's title. An image that can no longer be read is a warning.
void write(const std::filesystem::path& page, const std::string& model,
           const train::MapResult& result, const WarningHandler& on_warning);

/// The same for a classifier, which was scored on `data`.
void write(const std::filesystem::path& page, const std::string& model, const std::string& data,
           const validate::ClassifierResult& result, const WarningHandler& on_warning);

/// As `prepare`, for the page of suspect labels, which is given by its own path.
void prepare_suspects(const std::filesystem::path& page);

/// The top of a ranking of the labels in `data`, as crops.
void write(const std::filesystem::path& page, const std::string& model, const std::string& data,
           const audit::Ranking& ranking, const WarningHandler& on_warning);

}  // namespace gloam::report
