// An XML file for each image, as LabelImg writes Pascal VOC.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/output.h"
#include "core/base/text.h"
#include "tools/labelling/formats.h"
#include "tools/project/formats.h"

namespace gloam::labelling {
namespace {

bool holds_voc(const fs::path& /*path*/, std::string_view start) {
  return to_utf8(start).find("<annotation") != std::string::npos;
}

constexpr OutputKind voc_output{"a Pascal VOC file", holds_voc};

/// XML can hold neither control characters nor bytes that are not UTF-8.
std::string xml_text(std::string_view text) {
  std::string result;
  for (const char byte : printable(to_utf8(text))) {
    switch (byte) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      default: result += byte;
    }
  }
  return result;
}

/// In whole pixels, since many readers take no others. A box keeps at least one.
std::pair<long, long> voc_range(float start, float length, int side) {
  const long first = std::min(std::lround(start), side - 1L);
  return {first, std::max(std::lround(start + length), first + 1)};
}

std::string voc_text(const LabelledImage& image) {
  std::string text = fmt::format(
      "<annotation>\n"
      "  <filename>{}</filename>\n"
      "  <size><width>{}</width><height>{}</height><depth>3</depth></size>\n",
      xml_text(image.path.filename().native()), image.size.width, image.size.height);
  for (const Detection& object : image.objects) {
    const auto [left, right] = voc_range(object.box.left, object.box.width, image.size.width);
    const auto [top, bottom] = voc_range(object.box.top, object.box.height, image.size.height);
    text += fmt::format(
        "  <object>\n"
        "    <name>{}</name>\n"
        "    <difficult>0</difficult>\n"
        "    <bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>\n"
        "  </object>\n",
        xml_text(object.name), left, top, right, bottom);
  }
  return text + "</annotation>\n";
}

class VocWriter : public FormatWriter {
 public:
  VocWriter(const Folder& folder, Job& job) : job_(job) {
    for (const fs::path& file : project::voc_files(folder.files, folder.images)) {
      const std::vector<project::Match> found = folder.images.find(file.stem().native(), file);
      if (found.size() != 1) continue;
      const fs::path& image = folder.files.images[found.front().image];
      if (file.parent_path() == image.parent_path() || !existing_.contains(image)) {
        existing_[image] = file;
      }
    }
  }

  void write(const LabelledImage& image) override {
    const auto existing = existing_.find(image.path);
    const fs::path file = existing != existing_.end()
                              ? existing->second
                              : fs::path(image.path).replace_extension(".xml");
    if (!job_.may_write(file)) return;
    write_output(shown(file), voc_output, voc_text(image));
    job_.written.insert(file);
  }

 private:
  Job& job_;
  /// The file of each image that has one, which may be in a folder such as Annotations/.
  std::map<fs::path, fs::path> existing_;
};

}  // namespace

std::unique_ptr<FormatWriter> voc_writer(const Folder& folder, Job& job) {
  return std::make_unique<VocWriter>(folder, job);
}

}  // namespace gloam::labelling
