#include "darknet/file_kind.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gloam::darknet {
namespace {

bool is_net_section(std::string_view line) {
  return line.starts_with("[net]") || line.starts_with("[network]") || line.starts_with("[conv");
}

bool is_data_option(std::string_view line) {
  constexpr std::array<std::string_view, 7> keys{"classes", "train",  "valid", "test",
                                                 "names",   "labels", "backup"};
  const std::size_t equals = line.find('=');
  return equals != std::string_view::npos &&
         std::ranges::count(keys, trim(line.substr(0, equals))) > 0;
}

bool is_image_path(std::string_view line) {
  const std::string lower = to_lower(line);
  return lower.ends_with(".jpg") || lower.ends_with(".jpeg") || lower.ends_with(".png");
}

bool is_box(std::string_view line) {
  const auto fields = split(line, ' ');
  return fields.size() == 5 &&
         std::ranges::all_of(fields, [](auto field) { return parse_number(field).has_value(); });
}

}  // namespace

FileKind kind_of(const TextFile& file) {
  const auto& lines = file.lines;
  if (lines.empty()) return FileKind::empty;
  if (std::ranges::any_of(lines, is_net_section)) return FileKind::cfg;
  if (std::ranges::any_of(lines, is_data_option)) return FileKind::data;
  if (std::ranges::all_of(lines, is_image_path)) return FileKind::image_list;
  if (std::ranges::all_of(lines, is_box)) return FileKind::labels;
  return FileKind::names;
}

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::empty: return "an empty file";
    case FileKind::cfg: return "a cfg file";
    case FileKind::data: return "a .data file";
    case FileKind::image_list: return "a list of images";
    case FileKind::labels: return "a label file";
    case FileKind::names: break;
  }
  return "a names file or other plain text";
}

void fail_wrong_kind(const TextFile& file, std::string_view wanted) {
  fail_at({file.name}, "this looks like {}, not {}; check the path and the order of the files",
          describe(kind_of(file)), wanted);
}

}  // namespace gloam::darknet
