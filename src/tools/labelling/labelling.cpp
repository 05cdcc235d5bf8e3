// Which objects an image gets, and which data set it belongs to.

#include "tools/labelling/labelling.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/base/file.h"
#include "core/base/text.h"
#include "engine/boxes.h"
#include "engine/crops.h"
#include "media/image/images.h"
#include "tools/labelling/formats.h"
#include "tools/project/formats.h"

namespace gloam::labelling {
namespace {

/// NMS works class by class, so one object may be left with a box for each of two classes. The
/// limit is above NMS's own, since a rider and a bicycle may well share half of their boxes.
constexpr float same_object_iou = 0.7F;

engine::RelativeBox centred(const Box& box) {
  return {box.left + box.width / 2, box.top + box.height / 2, box.width, box.height};
}

/// Clipped, in hundredths of a pixel, and each with only its best class.
std::vector<Detection> objects_among(std::span<const Detection> detections, Size image) {
  const auto rounded = [](float pixels) { return std::round(pixels * 100) / 100; };
  std::vector<Detection> objects;
  for (Detection one : detections) {
    const auto [left, top, width, height] = engine::clip_box(one.box, image);
    one.box = {rounded(left), rounded(top), rounded(rounded(left + width) - rounded(left)),
               rounded(rounded(top + height) - rounded(top))};
    const auto is_same_object = [&](const Detection& better) {
      return better.class_id != one.class_id &&
             engine::iou(centred(better.box), centred(one.box)) > same_object_iou;
    };
    if (one.box.width > 0 && one.box.height > 0 && std::ranges::none_of(objects, is_same_object)) {
      objects.push_back(std::move(one));
    }
  }
  return objects;
}

/// An image that is named by itself may lie in a home folder, which is too large to search.
project::Inventory files_directly_in(const fs::path& folder) {
  project::Inventory found{.root = fs::canonical(folder)};
  std::error_code unlistable;
  for (const fs::directory_entry& entry : fs::directory_iterator(found.root, unlistable)) {
    if (std::error_code broken; !entry.is_regular_file(broken)) continue;
    (media::has_image_extension(entry.path()) ? found.images : found.others)
        .push_back(entry.path());
  }
  std::ranges::sort(found.images, {}, &fs::path::native);
  std::ranges::sort(found.others, {}, &fs::path::native);
  return found;
}

/// Whether it has labels for the images in its subfolders.
bool holds_labels_apart(const fs::path& folder) {
  for (const char* const name : {"labels", "annotations", "Annotations"}) {
    if (is_present(folder / name)) return true;
  }
  const Folder direct(files_directly_in(folder));
  return !project::coco_files(direct.files, direct.images).empty();
}

/// The top of the data set that a folder such as images/new or val2017 is a part of, or else the
/// folder itself. New labels in a part would otherwise take the place of those that it has above.
fs::path top_of_data_set(const fs::path& folder) {
  for (fs::path part = folder; part.has_relative_path(); part = part.parent_path()) {
    const bool holds_images = part.filename() == "images" || part.filename() == "JPEGImages" ||
                              (part == folder && project::subset_named(part.filename().native()) !=
                                                     project::Subset::unassigned);
    if (holds_images && holds_labels_apart(part.parent_path())) return part.parent_path();
  }
  return folder;
}

/// In the order of `Format`.
constexpr struct {
  project::DatasetFormat layout;
  std::vector<fs::path> (*files)(const project::Inventory&, const project::ImageIndex&);
  std::unique_ptr<FormatWriter> (*writer)(const Folder&, Job&);
} label_formats[] = {{project::DatasetFormat::yolo, project::yolo_files, yolo_writer},
                     {project::DatasetFormat::voc, project::voc_files, voc_writer},
                     {project::DatasetFormat::coco, project::coco_files, coco_writer}};

void warn_of_other_formats(const Folder& folder, Job& job) {
  for (std::size_t index = 0; index < std::size(label_formats); ++index) {
    if (static_cast<Format>(index) == job.settings.format) continue;
    const std::vector<fs::path> files = label_formats[index].files(folder.files, folder.images);
    if (files.empty()) continue;
    job.warnings.warn({shown(files.front())},
                      "these images have {} too, and a data set is read in only one format; to add "
                      "to those, give --save_labels {}",
                      describe(label_formats[index].layout), format_words[index]);
  }
}

}  // namespace

std::string shown(const fs::path& path) {
  std::error_code gone;
  const fs::path within = path.lexically_relative(fs::current_path(gone));
  return within.empty() || *within.begin() == ".." ? path : within;
}

bool Job::may_write(const fs::path& file) {
  if (written.contains(file)) {
    warnings.warn({shown(file)},
                  "this has the labels of an earlier image of the same name, and is kept; if they "
                  "are two images, rename one");
    return false;
  }
  if (settings.overwrites || !is_present(file)) return true;
  warnings.warn({shown(file)},
                "this label file exists, and is kept; --overwrite_labels replaces it");
  return false;
}

struct LabelWriter::State {
  struct DataSet {
    std::unique_ptr<Folder> folder;
    std::unique_ptr<FormatWriter> writer;
  };

  /// The writer of the image's data set, and the image's path as that has it.
  std::pair<FormatWriter*, fs::path> place_of(const engine::Source& source) {
    const fs::path image = fs::absolute(portable_path(source.path));
    const fs::path named =
        source.searched.empty() ? image.parent_path() : fs::absolute(source.searched);
    // Links stay as they are written, but only the system knows where ".." leads after one.
    const bool climbs = std::ranges::count(named, fs::path("..")) > 0;
    const fs::path start =
        ((climbs ? fs::canonical(named) : named) / "").lexically_normal().parent_path();
    fs::path& top = tops[start];
    if (top.empty()) top = top_of_data_set(start);
    DataSet& set = sets[fs::canonical(top)];
    if (!set.writer) {
      const bool is_deep = !source.searched.empty() || top != start;
      set.folder =
          std::make_unique<Folder>(is_deep ? project::Inventory::of(top) : files_directly_in(top));
      warn_of_other_formats(*set.folder, job);
      set.writer = label_formats[static_cast<int>(job.settings.format)].writer(*set.folder, job);
    }
    const fs::path below = start.lexically_relative(top) / image.lexically_relative(named);
    return {set.writer.get(), (set.folder->files.root / below).lexically_normal()};
  }

  Job job;
  /// By the folder that was searched, or that holds an image that was named.
  std::map<fs::path, fs::path> tops{};
  std::map<fs::path, DataSet> sets{};
};

LabelWriter::LabelWriter(const ModelSpec& model, Settings settings) {
  Diagnostics warnings(settings.on_warning);
  state_ = std::make_unique<State>(Job{std::move(settings), model.classes.names,
                                       !model.classes.are_numbers, std::move(warnings)});
}

LabelWriter::~LabelWriter() = default;

void LabelWriter::prepare(const engine::Source& image) {
  // A missing image is reported once it is read.
  if (!is_present(portable_path(image.path))) return;
  const auto [writer, path] = state_->place_of(image);
  writer->prepare(path);
}

void LabelWriter::write(const engine::Source& image, Size size,
                        std::span<const Detection> detections) {
  const auto [writer, path] = state_->place_of(image);
  writer->write({path, size, objects_among(detections, size)});
}

void LabelWriter::finish() {
  Job& job = state_->job;
  for (auto& [top, set] : state_->sets) set.writer->finish();
  job.warnings.summarize();
  if (job.settings.format == Format::coco) return;
  job.settings.on_note("Wrote " + counted(std::ssize(job.written), "label file"));
}

}  // namespace gloam::labelling
