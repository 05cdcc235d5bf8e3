#include "project/markup.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/file.h"
#include "base/module.h"
#include "base/text.h"

namespace gloam::project {
namespace {

constexpr std::int64_t most_yaml_bytes = std::int64_t{1} << 20;
constexpr std::int64_t most_xml_bytes = std::int64_t{16} << 20;

const MarkupModule& markup_module() {
  static const MarkupModule* const loaded = reinterpret_cast<decltype(&gloam_markup_module)>(
      load_module("markup",
                  "install yaml-cpp and pugixml, or build gloam with -DGLOAM_MARKUP=ON, which "
                  "needs the packages libyaml-cpp-dev and libpugixml-dev"))();
  return *loaded;
}

std::string read_markup(const std::filesystem::path& path, std::int64_t most_bytes,
                        std::string_view kind) {
  std::string text = read_file(path, most_bytes);
  if (has_byte_order_mark(text)) text = to_utf8(text);
  // Elsewhere, XML is a sign of a download that went wrong.
  if (!trim(text).starts_with("<?xml")) reject_wrong_download(text, path.string(), kind);
  return text;
}

}  // namespace

const Node* Node::child(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &Node::name);
  return found == children.end() ? nullptr : &*found;
}

Node read_yaml(const std::filesystem::path& path) {
  return markup_module().parse_yaml(read_markup(path, most_yaml_bytes, "YAML"), path.string());
}

Node read_xml(const std::filesystem::path& path) {
  return markup_module().parse_xml(read_markup(path, most_xml_bytes, "XML"), path.string());
}

}  // namespace gloam::project
