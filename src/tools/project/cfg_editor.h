#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/text_file.h"
#include "darknet/cfg.h"

namespace gloam::project {

/// Changes values in a cfg's text, and keeps its comments and its order. Each section must have
/// been parsed from that text.
class CfgEditor {
 public:
  explicit CfgEditor(TextFile file) : file_(std::move(file)) {}

  /// Adds the key if the section lacks it.
  template <class Value>
  void set(const darknet::Section& section, std::string_view key, const Value& value) {
    if (const darknet::Option* const option = section.find(key)) {
      std::string& line = file_.lines[option->line - 1];
      line.replace(line.find(option->value, line.find('=')), option->value.size(),
                   fmt::format("{}", value));
      return;
    }
    const auto& options = section.options();
    additions_[options.empty() ? section.where().line : options.back().line] +=
        fmt::format("{}={}\n", key, value);
  }

  /// Turns the key's line, if there is one, into a comment.
  void disable(const darknet::Section& section, std::string_view key) {
    if (const darknet::Option* const option = section.find(key)) {
      file_.lines[option->line - 1].insert(0, "# ");
    }
  }

  std::string text() {
    std::string text;
    int number = 0;
    for (const std::string& line : file_.lines) text += line + '\n' + additions_[++number];
    return text;
  }

 private:
  TextFile file_;
  /// By the number of the line that they follow.
  std::map<int, std::string> additions_;
};

}  // namespace gloam::project
