#include "darknet/cfg.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "darknet/data_files.h"
#include "darknet/lower.h"
#include "darknet/schema.h"

namespace gloam::darknet {
namespace {

/// Darknet's comments start with #, or at the start of a line with a semicolon. It also ignores
/// what follows a number, so people write other languages' comments there.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with(';') || line.starts_with("//")) return {};
  line = line.substr(0, line.find('#'));
  for (const std::string_view start : {" ;", "\t;", " //", "\t//"}) {
    line = line.substr(0, line.find(start));
  }
  // Before a number, a semicolon is more likely a mistyped comma, and must stay to be reported.
  const std::size_t semicolon = line.find(';');
  if (line.find_first_of("0123456789", semicolon) == std::string_view::npos) {
    line = line.substr(0, semicolon);
  }
  return trim(line);
}

/// A file with more is not a cfg with a few mistakes, but something else.
constexpr int most_cfg_errors = 100;

/// Cuts the lines into sections, whose names are still as they were written.
class SectionSplitter {
 public:
  explicit SectionSplitter(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  void take(std::string_view line, const Location& where) {
    if (line.starts_with('[')) {
      start_section(line.substr(1), where);
      if (line.find(']') == std::string_view::npos) {
        report(where, fmt::format("'{}' lacks its closing ]; add it", excerpt(line)));
      }
    } else if (line.ends_with(']') && line.find('=') == std::string_view::npos) {
      report(where, fmt::format("'{}' lacks its opening [; add it", excerpt(line)));
      start_section(line, where);
    } else if (!sections_.empty()) {
      sections_.back().add(line, where.line, diagnostics_);
    } else if (diagnostics_.error_count() == 0) {
      report(where,
             fmt::format("'{}' comes before any section; put [net] above it, or # before a comment",
                         excerpt(line)));
    }
  }

  std::span<const Section> sections() const { return sections_; }

 private:
  void report(const Location& where, std::string error) {
    diagnostics_.report({Severity::error, where, std::move(error)});
  }

  /// `text` is what follows the [.
  void start_section(std::string_view text, const Location& where) {
    if (std::ssize(sections_) > limits::layers) {
      fail_at(where, "more layers than the limit of {}; use fewer", limits::layers);
    }
    const std::size_t close = text.find(']');
    sections_.emplace_back(std::string(trim(text.substr(0, close))), where);
    const std::string_view rest =
        close == std::string_view::npos ? "" : trim(text.substr(close + 1));
    if (rest.find_first_of("=[") == std::string_view::npos || rest.starts_with(';')) return;
    report(where, fmt::format("'{}' follows the section's name; put it on a line of its own",
                              excerpt(rest)));
    if (!rest.starts_with('[')) sections_.back().add(rest, where.line, diagnostics_);
  }

  Diagnostics& diagnostics_;
  std::vector<Section> sections_;
};

void stop_if_too_many_errors(const Diagnostics& found, const TextFile& file) {
  if (found.error_count() <= most_cfg_errors) return;
  std::vector<Diagnostic> errors = found.kept();
  errors.resize(std::min<std::size_t>(errors.size(), most_cfg_errors));
  const Location whole_file{file.name};
  errors.push_back({Severity::error, whole_file, "there are more errors; fix these first"});
  throw Error(std::move(errors));
}

}  // namespace

Cfg parse_cfg_with_recovery(const TextFile& file, Diagnostics& diagnostics) {
  if (std::ranges::none_of(file.lines, [](const auto& line) { return line.starts_with('['); })) {
    fail_wrong_kind(file, "a cfg file, which starts with [net]");
  }
  Diagnostics found = Diagnostics::within(diagnostics);
  SectionSplitter splitter(found);
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    const std::string_view line = without_comment(file.lines[index]);
    if (!line.empty()) splitter.take(line, file.location(index));
    stop_if_too_many_errors(found, file);
  }

  Cfg cfg{.net = {"net", {file.name}}};
  for (const Section& written : splitter.sections()) {
    Section section = check_section(written, found, cfg.training_errors);
    stop_if_too_many_errors(found, file);
    if (section.name() != "net") {
      if (&written == splitter.sections().data()) {
        found.error(section.where(),
                    "the first section is [{}]; a cfg must start with [net], so add that above "
                    "it, with width, height and channels",
                    excerpt(section.name()));
      }
      cfg.layers.push_back(std::move(section));
    } else if (cfg.net.where().line == 0) {
      cfg.net = std::move(section);
    } else {
      found.report({Severity::error, section.where(),
                    "a second [net]; a cfg has only one, so move its keys to the first"});
    }
  }
  if (cfg.layers.empty()) {
    found.error(
        {file.name},
        "there are no layers after [net]; if the file was cut short, copy or download it again");
    found.throw_if_errors();
  }
  diagnostics.merge(found);
  return cfg;
}

Cfg parse_cfg(const TextFile& file, Diagnostics& warnings) {
  Diagnostics found = Diagnostics::within(warnings);
  Cfg cfg = parse_cfg_with_recovery(file, found);
  found.throw_if_errors();
  for (const Diagnostic& error : cfg.training_errors) {
    warnings.warn(error.where, "{} (only training reads this key)", error.text);
  }
  return cfg;
}

TextFile read_cfg_text(const std::filesystem::path& path) {
  if (to_lower(path.extension().native()) == ".onnx") {
    fail_at({path.string()},
            "this needs a cfg and weights; write them with: gloam convert {0}. To fine-tune it, "
            "run: gloam train FOLDER --model {0}",
            shell_quoted(path.string()));
  }
  return TextFile::read(path, describe(FileKind::cfg));
}

Cfg read_cfg(const std::filesystem::path& path, Diagnostics& warnings) {
  return parse_cfg(read_cfg_text(path), warnings);
}

}  // namespace gloam::darknet
