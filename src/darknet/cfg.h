#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text_file.h"

namespace gloam::darknet {

struct Option {
  std::string key;
  std::string value;
  int line = 0;
};

struct Bounds {
  int min = -limits::cfg_integer;
  int max = limits::cfg_integer;
};

constexpr Bounds positive{.min = 1};
constexpr Bounds not_negative{.min = 0};

/// A set of `key=value` lines: a section of a cfg, or a whole .data file. A value that cannot be
/// read as asked is an Error at its own line.
class Section {
 public:
  Section(std::string name, Location where, std::vector<Option> options = {})
      : name_(std::move(name)), where_(std::move(where)), options_(std::move(options)) {}

  /// Takes a `key=value` line. As in Darknet, the first value of a key wins.
  void add(std::string_view line, int line_number, Diagnostics& warnings);
  /// Replaces or adds the key's value. An empty value removes the key, as `key=` does in a file.
  void set(std::string_view key, std::string_view value);
  void remove(std::string_view key) { set(key, {}); }

  const std::string& name() const { return name_; }
  std::span<const Option> options() const { return options_; }
  const Option* find(std::string_view key) const;

  const Location& where() const { return where_; }
  /// The line of the key, or of the section if the key is absent.
  Location where(std::string_view key) const;

  int integer(std::string_view key, int fallback, Bounds bounds = {}) const;
  float number(std::string_view key, float fallback) const;
  bool flag(std::string_view key) const { return number(key, 0) != 0; }
  /// Empty if the key is absent.
  std::vector<int> integers(std::string_view key) const;
  std::vector<float> numbers(std::string_view key) const;
  std::string_view word(std::string_view key, std::string_view fallback,
                        std::span<const std::string_view> choices) const;

  /// The file that the key names: in the working folder, as in Darknet, or else beside this file.
  std::optional<std::filesystem::path> file(std::string_view key) const;
  /// The same for a folder to write into. If it is in neither place, it is meant for the first.
  std::optional<std::filesystem::path> folder(std::string_view key) const;

  /// Throws an Error at the key's line that starts by quoting `key=value`.
  template <class... Args>
  [[noreturn]] void reject(std::string_view key, fmt::format_string<Args...> format,
                           Args&&... args) const {
    reject({key}, format, std::forward<Args>(args)...);
  }
  /// The same for a first key that is wrong only because of the values of the others.
  template <class... Args>
  [[noreturn]] void reject(std::initializer_list<std::string_view> keys,
                           fmt::format_string<Args...> format, Args&&... args) const {
    throw Error(diagnose(keys, fmt::format(format, std::forward<Args>(args)...)));
  }
  /// What `reject` throws.
  Diagnostic diagnose(std::initializer_list<std::string_view> keys, std::string_view problem) const;

 private:
  std::vector<std::string_view> entries(std::string_view key) const;
  double to_number(std::string_view key, std::string_view text) const;
  int to_integer(std::string_view key, std::string_view text, Bounds bounds) const;

  std::string name_;
  Location where_;
  std::vector<Option> options_;
};

/// Numbers that must lie in a range: 0 or more, above 0, and from 0 to below 1.
float amount(const Section& section, std::string_view key, float fallback);
float positive_amount(const Section& section, std::string_view key, float fallback);
float fraction_below_one(const Section& section, std::string_view key, float fallback);

/// A cfg file whose sections, keys and values are known to be well formed. Sections have their
/// full names, such as "convolutional" for [conv].
struct Cfg {
  Section net;
  std::vector<Section> layers;
  /// One for each malformed value of a key that only training reads. Inference runs all the same.
  std::vector<Diagnostic> training_errors;
};

/// Reads the union of the grammars of Darknet's forks. Each of the `training_errors` is a warning.
Cfg parse_cfg(const TextFile& file, Diagnostics& warnings);

TextFile read_cfg_text(const std::filesystem::path& path);
Cfg read_cfg(const std::filesystem::path& path, Diagnostics& warnings);

/// Reports errors and reads on, so that all can be shown at once. A misspelt name or word becomes
/// the nearest right one, while an unknown section and a malformed number stay as they are. A
/// missing [net] has no keys and no line. Throws Error if the file has no layers, is no cfg at all,
/// or is past a limit.
Cfg parse_cfg_with_recovery(const TextFile& file, Diagnostics& diagnostics);

}  // namespace gloam::darknet
