#include "darknet/section.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gloam::darknet {
namespace {

/// A path without the quotes or the backslashes before spaces that a shell would have needed.
std::string unquoted(std::string_view path) {
  if (path.size() >= 2 && (path.front() == '"' || path.front() == '\'') &&
      path.back() == path.front()) {
    path = path.substr(1, path.size() - 2);
  }
  std::string plain;
  for (const char letter : path) {
    if (letter == ' ' && plain.ends_with('\\')) plain.pop_back();
    plain += letter;
  }
  return plain;
}

}  // namespace

void Section::add(std::string_view line, int line_number, Warnings& warnings) {
  const Location here{where_.file, line_number};
  const std::size_t equals = line.find('=');
  const std::string_view key = trim(line.substr(0, equals));
  const std::string_view value =
      equals == std::string_view::npos ? "" : trim(line.substr(equals + 1));
  if (key.empty() || equals == std::string_view::npos) {
    warnings.add(here, "ignoring '{}', which is not key=value; start a comment with #",
                 excerpt(line));
  } else if (value.empty()) {
    warnings.add(here, "ignoring '{}', which has no value, so the default is used", excerpt(line));
  } else if (const Option* const first = find(key)) {
    warnings.add(here,
                 "{} is given again; the value {} from line {} is used, so remove one of them",
                 excerpt(key), excerpt(first->value), first->line);
  } else if (std::ssize(options_) == limits::options_per_section) {
    fail_at(here, "more keys than the limit of {}", limits::options_per_section);
  } else {
    options_.push_back({std::string(key), std::string(value), line_number});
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

std::string Section::quote(std::string_view key) const {
  const Option* const option = find(key);
  if (!option) return fmt::format("{} of [{}]", key, name_);
  return fmt::format("{}={}", key, excerpt(option->value));
}

double Section::to_number(std::string_view key, std::string_view text) const {
  const std::optional<double> value = parse_number(text);
  if (value && std::abs(*value) <= std::numeric_limits<float>::max()) return *value;
  if (value) reject(key, "is too large");
  if (text.find(',') != std::string_view::npos) {
    reject(key, "is not a number; write one number, with a point for decimals");
  }
  if (text.find_first_of(" \t") != std::string_view::npos) {
    reject(key, "has '{}', which is not a number; is a comma missing, or a # before a comment?",
           excerpt(text));
  }
  reject(key, "has '{}' where a number is needed", excerpt(text));
}

int Section::to_integer(std::string_view key, std::string_view text, Bounds bounds) const {
  const double value = to_number(key, text);
  if (value != std::floor(value)) reject(key, "must be a whole number");
  if (value < bounds.min) reject(key, "must be at least {}", bounds.min);
  if (value > bounds.max) reject(key, "is past the limit of {}", bounds.max);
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
    reject(key, "has more entries than the limit of {}", limits::list_entries);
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
  if (std::ranges::count(choices, option->value) == 0) {
    reject(key, "is unknown; did you mean {}?", nearest(option->value, choices));
  }
  return option->value;
}

std::optional<std::filesystem::path> Section::file(std::string_view key) const {
  namespace fs = std::filesystem;
  const Option* const option = find(key);
  if (!option) return std::nullopt;
  const fs::path written = portable_path(unquoted(option->value));
  if (written.empty()) reject(key, "names no file");
  const fs::path beside = fs::path(where_.file).parent_path() / written;
  for (const fs::path& candidate : {written, beside}) {
    if (!is_present(candidate)) continue;
    if (fs::is_directory(candidate)) reject(key, "is a folder; give the path of a file");
    return candidate;
  }
  if (has_undecoded_bytes(option->value)) reject(key, "is garbled; save this file as UTF-8");
  const std::string first = fs::absolute(written).lexically_normal();
  const std::string second = fs::absolute(beside).lexically_normal();
  reject(key, "names a file that does not exist; looked for {}{}", first,
         second == first ? "" : " and " + second);
}

std::optional<std::filesystem::path> Section::folder(std::string_view key) const {
  const Option* const option = find(key);
  if (!option) return std::nullopt;
  const std::filesystem::path written = portable_path(unquoted(option->value));
  if (written.empty()) reject(key, "names no folder");
  const std::filesystem::path beside = std::filesystem::path(where_.file).parent_path() / written;
  return !is_present(written) && is_present(beside) ? beside : written;
}

}  // namespace gloam::darknet
