#include "darknet/cfg.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "darknet/model_search.h"
#include "darknet/same_bytes.h"

namespace gloam::darknet {
namespace {

/// Two copies of a file about classes mean the same, and training leaves such copies beside the
/// weights. Two copies of a list do not, since each leads to the images beside it.
std::optional<std::filesystem::path> find_file_of_key(std::string_view key,
                                                      std::string_view written,
                                                      const std::filesystem::path& folder,
                                                      const Location& written_at) {
  try {
    return find_written(written, folder, written_at);
  } catch (const AmbiguousPath&) {
    constexpr std::string_view class_keys[] = {"names", "labels", "leaves", "tree", "map"};
    const std::filesystem::path here = find_written(written, {}).value_or("");
    if (std::ranges::count(class_keys, key) == 0 || !have_same_bytes(here, folder / here)) throw;
    return folder / here;
  }
}

}  // namespace

void Section::add(std::string_view line, int line_number, Diagnostics& warnings) {
  const Location here{where_.file, line_number};
  const std::size_t equals = line.find('=');
  const std::string_view key = trim(line.substr(0, equals));
  const std::string_view value =
      equals == std::string_view::npos ? "" : trim(line.substr(equals + 1));
  if (equals == std::string_view::npos && !options_.empty() &&
      options_.back().value.ends_with(',')) {
    warnings.warn(here, "ignoring '{}': a list must be on one line, so join it to line {}",
                  excerpt(line), options_.back().line);
  } else if (key.empty() || equals == std::string_view::npos) {
    warnings.warn(here, "ignoring '{}', which is not key=value; start a comment with #",
                  excerpt(line));
  } else if (value.empty()) {
    warnings.warn(here,
                  "ignoring '{}', which has no value, so the default is used; give it one, or "
                  "remove the line",
                  excerpt(line));
  } else if (const Option* const first = find(key)) {
    warnings.warn(here,
                  "{} is given again; the value {} from line {} is used, so remove one of them",
                  excerpt(key), excerpt(first->value), first->line);
  } else if (std::ssize(options_) == limits::options_per_section) {
    fail_at(here, "more keys than the limit of {}; is a [section] line missing?",
            limits::options_per_section);
  } else {
    options_.push_back({std::string(key), std::string(value), line_number});
  }
}

void Section::set(std::string_view key, std::string_view value) {
  value = trim(value);
  const auto option = std::ranges::find(options_, key, &Option::key);
  if (option == options_.end()) {
    if (!value.empty()) options_.push_back({std::string(key), std::string(value), where_.line});
  } else if (value.empty()) {
    options_.erase(option);
  } else {
    option->value = value;
  }
}

const Option* Section::find(std::string_view key) const {
  const auto option = std::ranges::find(options_, key, &Option::key);
  return option == options_.end() ? nullptr : &*option;
}

Location Section::where(std::string_view key) const {
  const Option* const option = find(key);
  return option ? Location{where_.file, option->line} : where_;
}

Diagnostic Section::diagnose(std::initializer_list<std::string_view> keys,
                             std::string_view problem) const {
  const std::string_view key = *keys.begin();
  const Option* const option = find(key);
  return {Severity::error, where(key),
          option ? fmt::format("{}={} {}", key, excerpt(option->value), problem)
                 : fmt::format("{} of [{}] {}", key, name_, problem),
          std::vector<std::string>(keys.begin(), keys.end())};
}

double Section::to_number(std::string_view key, std::string_view text) const {
  const std::optional<double> value = parse_number(text);
  if (value && std::abs(*value) <= std::numeric_limits<float>::max()) return *value;
  if (value) reject(key, "is too large for a 32-bit float; use a smaller number");
  if (text.find(',') != std::string_view::npos) {
    reject(key, "is not a number; write one number, with a point for decimals");
  }
  if (text.find_first_of(" \t") != std::string_view::npos) {
    reject(key, "has '{}', which is not a number; is a comma missing, or a # before a comment?",
           excerpt(text));
  }
  if (text.empty()) reject(key, "has a comma with no number before it; remove that comma");
  reject(key, "has '{}' where a number is needed; write it in digits, without quotes or a unit",
         excerpt(text));
}

int Section::to_integer(std::string_view key, std::string_view text, Bounds bounds) const {
  if (text.find(',') != std::string_view::npos) {
    reject(key, "is not a number; write one whole number, without commas");
  }
  const double value = to_number(key, text);
  if (value != std::floor(value)) reject(key, "must be a whole number");
  if (value < bounds.min) reject(key, "must be at least {}", bounds.min);
  if (value > bounds.max) reject(key, "is past the limit of {}; use a smaller number", bounds.max);
  return static_cast<int>(value);
}

int Section::integer(std::string_view key, int fallback, Bounds bounds) const {
  const Option* const option = find(key);
  return option ? to_integer(key, option->value, bounds) : fallback;
}

float Section::number(std::string_view key, float fallback) const {
  const Option* const option = find(key);
  return option ? static_cast<float>(to_number(key, option->value)) : fallback;
}

std::vector<std::string_view> Section::entries(std::string_view key) const {
  const Option* const option = find(key);
  if (!option) return {};
  std::vector<std::string_view> entries = split(option->value, ',');
  if (entries.back().empty()) entries.pop_back();  // a trailing comma
  if (std::ssize(entries) > limits::list_entries) {
    reject(key, "has more entries than the limit of {}; use fewer", limits::list_entries);
  }
  return entries;
}

std::vector<int> Section::integers(std::string_view key) const {
  std::vector<int> values;
  for (const std::string_view entry : entries(key)) values.push_back(to_integer(key, entry, {}));
  return values;
}

std::vector<float> Section::numbers(std::string_view key) const {
  std::vector<float> values;
  for (const std::string_view entry : entries(key)) {
    values.push_back(static_cast<float>(to_number(key, entry)));
  }
  return values;
}

std::string_view Section::word(std::string_view key, std::string_view fallback,
                               std::span<const std::string_view> choices) const {
  const Option* const option = find(key);
  if (!option) return fallback;
  if (std::ranges::count(choices, option->value) > 0) return option->value;
  if (const auto meant = likely_meant(option->value, choices)) {
    reject(key, "is unknown; did you mean {}?", *meant);
  }
  reject(key, "is unknown; use one of {}", fmt::join(choices, ", "));
}

std::optional<std::filesystem::path> Section::file(std::string_view key) const {
  namespace fs = std::filesystem;
  const Option* const option = find(key);
  if (!option) return std::nullopt;
  if (plain_path(option->value).empty()) reject(key, "names no file; write its path");
  const fs::path beside = fs::path(where_.file).parent_path();
  // A project that gloam made means its own files, whatever the working folder has.
  const fs::path own = beside / option->value;
  std::optional<fs::path> found = is_present(beside / project_marker) && is_present(own)
                                      ? own
                                      : find_file_of_key(key, option->value, beside, where(key));
  if (!found) {
    if (has_undecoded_bytes(option->value)) reject(key, "is garbled; save this file as UTF-8");
    reject(key, "names a file that does not exist; looked for {}",
           explain_absence(option->value, beside, "and"));
  }
  if (fs::is_directory(*found)) {
    reject(key, "is a folder ({}); give the path of a file, such as a list that `gloam init` makes",
           fs::absolute(*found).lexically_normal().string());
  }
  // Only here is the line known that names an unreadable file. A pipe can be opened just once.
  if (fs::is_regular_file(*found)) const InputFile trial(*found, where(key));
  return found;
}

std::optional<std::filesystem::path> Section::folder(std::string_view key) const {
  const Option* const option = find(key);
  if (!option) return std::nullopt;
  std::filesystem::path plain = plain_path(option->value);
  if (plain.empty()) reject(key, "names no folder; write its path");
  const std::filesystem::path beside = std::filesystem::path(where_.file).parent_path();
  if (auto found = find_written(option->value, beside, where(key))) return found;
  if (is_on_windows_drive(plain)) {
    reject(key, "is on a Windows drive; give a folder on this machine");
  }
  return plain;
}

float amount(const Section& section, std::string_view key, float fallback) {
  const float value = section.number(key, fallback);
  if (value < 0) section.reject(key, "must not be negative");
  return value;
}

float positive_amount(const Section& section, std::string_view key, float fallback) {
  const float value = section.number(key, fallback);
  if (value <= 0) section.reject(key, "must be above 0");
  return value;
}

float fraction_below_one(const Section& section, std::string_view key, float fallback) {
  const float value = section.number(key, fallback);
  if (value < 0 || value >= 1) section.reject(key, "must be at least 0 and below 1");
  return value;
}

}  // namespace gloam::darknet
