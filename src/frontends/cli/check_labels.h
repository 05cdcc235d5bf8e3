#pragma once

#include <span>
#include <string>

#include "engine/loader.h"
#include "frontends/cli/command_line.h"
#include "gloam/options.h"

namespace gloam::cli {

/// The half of `gloam check` that runs a model on the labelled images.
class LabelCheck {
 public:
  /// Declares its flags, among them --threads and --dialect.
  explicit LabelCheck(CommandLine& line);
  LabelCheck(const LabelCheck&) = delete;
  LabelCheck& operator=(const LabelCheck&) = delete;

  /// Whether the line asks for this half: --model has weights, and one other word is the data. If
  /// not, it refuses the flags that only this half honours.
  bool takes(const std::string& model, std::span<const std::string> words);

  /// Returns the exit status.
  int run(bool as_json);

  /// A .names file among the words becomes this flag.
  const std::string& names() const { return names_; }
  int threads() const { return run_.threads; }
  Dialect dialect() const { return loading_.dialect; }

 private:
  const CommandLine& line_;
  std::string data_;
  std::string model_;
  std::string weights_;
  std::string page_;
  std::string names_;
  std::string layout_;
  engine::LoadSettings loading_;
  RunOptions run_;
};

}  // namespace gloam::cli
