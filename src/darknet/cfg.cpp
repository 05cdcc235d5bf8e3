#include "darknet/cfg.h"

#include <algorithm>

#include "base/text.h"
#include "darknet/file_kind.h"
#include "darknet/layer_types.h"
#include "darknet/schema.h"

namespace gloam::darknet {
namespace {

std::string_view without_comment(std::string_view line) {
  return line.starts_with(';') ? "" : trim(line.substr(0, line.find('#')));
}

Section start_section(std::string_view line, const Location& where, bool is_first) {
  const std::size_t close = line.find(']');
  if (close == std::string_view::npos) fail_at(where, "'{}' lacks its closing ]", excerpt(line));
  if (const std::string_view rest = trim(line.substr(close + 1));
      rest.find_first_of("=[") != std::string_view::npos && !rest.starts_with(';')) {
    fail_at(where, "'{}' follows the section's name; put it on a line of its own", excerpt(rest));
  }
  const SectionType& type = section_type(trim(line.substr(1, close - 1)), where);
  if (is_first && type.name != "net") {
    fail_at(where, "the first section is [{}]; a cfg must start with [net]", type.name);
  }
  if (!is_first && type.name == "net") fail_at(where, "a second [net]; a cfg has only one");
  return {std::string(type.name), where};
}

}  // namespace

Cfg parse_cfg(const TextFile& file, Warnings& warnings) {
  if (std::ranges::none_of(file.lines, [](const auto& line) { return line.starts_with('['); })) {
    fail_wrong_kind(file, "a cfg file, which starts with [net]");
  }

  std::vector<Section> sections;
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    const std::string_view line = without_comment(file.lines[index]);
    if (line.empty()) continue;
    const Location where = file.location(index);
    if (line.starts_with('[')) {
      if (std::ssize(sections) > limits::layers) {
        fail_at(where, "more layers than the limit of {}", limits::layers);
      }
      sections.push_back(start_section(line, where, sections.empty()));
    } else if (sections.empty()) {
      fail_at(where, "'{}' comes before any section; put [net] above it, or # before a comment",
              excerpt(line));
    } else if (line.ends_with(']') && line.find('=') == std::string_view::npos) {
      fail_at(where, "'{}' lacks its opening [", excerpt(line));
    } else {
      sections.back().add(line, where.line, warnings);
    }
  }
  if (sections.size() == 1) fail_at({file.name}, "there are no layers after [net]");

  for (const Section& section : sections) check_options(section, warnings);
  Section net = std::move(sections.front());
  sections.erase(sections.begin());
  return {std::move(net), std::move(sections)};
}

Cfg read_cfg(const std::filesystem::path& path, Warnings& warnings) {
  return parse_cfg(TextFile::read(path, describe(FileKind::cfg)), warnings);
}

}  // namespace gloam::darknet
