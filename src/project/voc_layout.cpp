// An XML file for each image: Pascal VOC, and the exports of LabelImg, CVAT and Roboflow.

#include <set>

#include "base/text.h"
#include "project/class_list.h"
#include "project/drawn_boxes.h"
#include "project/markup.h"
#include "project/parts.h"

namespace gloam::project {
namespace {

std::string text_in(const Node* parent, std::string_view tag) {
  const Node* const child = parent ? parent->child(tag) : nullptr;
  return child ? child->text : "";
}

class VocReader {
 public:
  explicit VocReader(const Reading& reading) : reading_(reading), classes_(reading.names) {}

  void read(const fs::path& file) {
    const Node root = read_xml(file);
    if (root.name != "annotation") {
      fail_at({file, root.line},
              "this is <{}>, not Pascal VOC's <annotation>; export the labels as Pascal VOC",
              excerpt(root.name));
    }
    const std::optional<fs::path> image = image_of(file, root);
    if (!image) return;
    const Node* const size = root.child("size");
    DrawnImage drawn{.image = *image,
                     .part = part_of_folders(*image, reading_.files.root),
                     .where = {file, size ? size->line : root.line},
                     .width = parse_number(text_in(size, "width")).value_or(0),
                     .height = parse_number(text_in(size, "height")).value_or(0)};
    for (const Node& object : root.children) {
      if (object.name != "object") continue;
      if (text_in(&object, "difficult") == "1") {
        if (difficult_++ == 0) first_difficult_ = {file, object.line};
      } else if (const std::optional<DrawnBox> box = box_of(object, file)) {
        drawn.boxes.push_back(*box);
      }
    }
    drawn_.push_back(std::move(drawn));
  }

  Dataset finish() {
    if (difficult_ > 0) {
      reading_.warnings.add(first_difficult_,
                            "{} objects are marked difficult, and are left out as in Darknet; to "
                            "use one, set its <difficult> to 0",
                            difficult_);
    }
    warn_of_unlabelled();
    Dataset set{.layout = Layout::voc, .samples = samples_of(std::move(drawn_), reading_)};
    classes_.sort_into(set);
    assign_listed_parts(reading_.files, set, reading_.warnings);
    return set;
  }

 private:
  /// Files are often renamed in pairs, so the name within comes second.
  std::optional<fs::path> image_of(const fs::path& file, const Node& root) const {
    const std::string stated = text_in(&root, "filename");
    const bool agrees = written_path(stated).stem() == file.stem();
    const bool takes_own_name = stated.empty() || (!agrees && reading_.images.has_stem(file));
    const std::string name = takes_own_name ? file.stem().string() + ".jpg" : stated;
    return reading_.only_image(reading_.images.find(name, file), name, {file});
  }

  std::optional<DrawnBox> box_of(const Node& object, const std::string& file) {
    data::Problems& problems = reading_.problems;
    const Location where{file, object.line};
    const std::string name = text_in(&object, "name");
    const Node* const corners = object.child("bndbox");
    if (name.empty() || !corners) {
      problems.add(where, "this <object> has no <{}>; give it one, or remove it",
                   name.empty() ? "name" : "bndbox");
      return std::nullopt;
    }
    const auto corner = [&](std::string_view tag) {
      const Node* const node = corners->child(tag);
      const std::optional<double> number = node ? parse_number(node->text) : std::nullopt;
      if (!node) {
        problems.add({file, corners->line},
                     "this <bndbox> has no <{}>; give it xmin, ymin, xmax and ymax", tag);
      } else if (!number) {
        problems.add({file, node->line},
                     "<{}> is '{}', which is not a number; write pixels, such as 48 or 48.5", tag,
                     excerpt(node->text));
      }
      return number.value_or(0);
    };
    const int known = problems.count();
    const DrawnBox box{classes_.number_of(name, where, problems).value_or(0),
                       corner("xmin"),
                       corner("ymin"),
                       corner("xmax"),
                       corner("ymax"),
                       corners->line};
    return problems.count() == known ? std::optional(box) : std::nullopt;
  }

  void warn_of_unlabelled() const {
    if (reading_.problems.count() > 0) return;
    // By stem, since masks have the names of their images.
    std::set<fs::path> labelled;
    for (const DrawnImage& one : drawn_) labelled.insert(one.image.stem());
    for (const fs::path& image : reading_.files.images) {
      if (labelled.contains(image.stem())) continue;
      reading_.warnings.add({image},
                            "skipping an image with no XML file; if it shows no object, give it "
                            "one without any");
    }
  }

  const Reading& reading_;
  ClassList classes_;
  std::vector<DrawnImage> drawn_;
  std::int64_t difficult_ = 0;
  Location first_difficult_;
};

}  // namespace

std::vector<fs::path> voc_files(const Inventory& files, const ImageIndex& images) {
  std::vector<fs::path> found = files.with_extension(".xml");
  std::erase_if(found, [&](const fs::path& file) {
    if (images.has_stem(file)) return false;
    const std::string start = Inventory::start_of(file);
    return start.find("<annotation>") == std::string::npos &&
           start.find("<annotation ") == std::string::npos;
  });
  return found;
}

Dataset read_voc_layout(const Reading& reading) {
  VocReader reader(reading);
  for (const fs::path& file : voc_files(reading.files, reading.images)) {
    reading.problems.attempt([&] { reader.read(file); });
  }
  return reader.finish();
}

}  // namespace gloam::project
