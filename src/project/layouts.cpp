#include "project/layouts.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "media/images.h"

namespace gloam::project {
namespace {

struct LayoutReader {
  Layout layout;
  std::string_view word;
  std::vector<fs::path> (*signs)(const Inventory&, const ImageIndex&);
  Dataset (*read)(const Reading&);
};

constexpr LayoutReader detector_layouts[] = {
    {Layout::labels, "labels", label_files, read_label_layout},
    {Layout::voc, "voc", voc_files, read_voc_layout},
    {Layout::coco, "coco", coco_files, read_coco_layout}};

/// Null if the folder has no annotations of boxes. Of several layouts, that for most images wins.
const LayoutReader* choose_reader(const Reading& reading, std::optional<Layout> wanted) {
  struct Found {
    const LayoutReader* reader;
    std::vector<fs::path> signs;
  };
  std::vector<Found> found;
  for (const LayoutReader& reader : detector_layouts) {
    if (wanted && wanted != reader.layout) continue;
    std::vector<fs::path> signs = reader.signs(reading.files, reading.images);
    if (!signs.empty()) found.push_back({&reader, std::move(signs)});
  }
  if (found.empty()) return nullptr;
  // To count a COCO file's images would take reading it, so it stands for half of them.
  const auto images_covered = [&](const Found& one) {
    return one.reader->layout == Layout::coco ? reading.files.images.size() / 2 : one.signs.size();
  };
  const LayoutReader* const chosen = std::ranges::max_element(found, {}, images_covered)->reader;
  for (const auto& [reader, signs] : found) {
    if (reader == chosen) continue;
    reading.warnings.add({signs.front()},
                         "ignoring {}, since there are also {}; --layout {} chooses this",
                         describe(reader->layout), describe(chosen->layout), reader->word);
  }
  return chosen;
}

/// Otherwise folders such as day/ and night/ would be taken for a classifier's classes.
void refuse_json_for_each_image(const Reading& reading) {
  for (const fs::path& file : reading.files.with_extension(".json")) {
    if (!reading.images.has_stem(file)) continue;
    fail_at(
        {file},
        "gloam does not read a JSON file for each image, as LabelMe writes; export the boxes as "
        "YOLO .txt, Pascal VOC XML or COCO JSON, or for a classifier give --layout folders");
  }
}

void require_folder(const fs::path& folder) {
  if (!is_present(folder)) {
    fail("there is no folder at {}; give the one that holds the images and their labels",
         fs::absolute(folder).lexically_normal().string());
  }
  if (!fs::is_directory(folder)) {
    fail_at({folder},
            "this is a file; give the folder that holds the images and their labels, and unpack "
            "an archive first");
  }
}

void warn_of_unused_classes(const Dataset& set, const fs::path& folder, Warnings& warnings) {
  std::vector<bool> is_used(set.names.size());
  for (const Sample& sample : set.samples) {
    for (const data::Object& object : sample.objects) is_used[object.class_id] = true;
  }
  const auto first = std::ranges::find(is_used, false);
  if (first == is_used.end()) return;
  warnings.add({folder},
               "{} of the {} classes, such as '{}', are in no image; they keep their numbers, but "
               "label some if they are to be learnt",
               std::ranges::count(is_used, false), is_used.size(),
               excerpt(set.names[first - is_used.begin()]));
}

}  // namespace

std::string_view describe(Layout layout) {
  switch (layout) {
    case Layout::labels: return "YOLO label files";
    case Layout::voc: return "Pascal VOC XML files";
    case Layout::coco: return "COCO JSON files";
    case Layout::folders: break;
  }
  return "folders of one class each";
}

void Reading::measure(std::span<Sample> samples) const {
  // Otherwise each image would be skipped for want of the module.
  if (!samples.empty() && !media::has_images_module()) media::inspect_image(samples.front().image);
  std::vector<std::exception_ptr> faults(samples.size());
  ThreadPool(threads).parallel_for(static_cast<int>(samples.size()), [&](int index, int) {
    try {
      samples[index].header = media::inspect_image(samples[index].image);
    } catch (const std::exception&) {
      faults[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& fault : faults) {
    try {
      if (fault) std::rethrow_exception(fault);
    } catch (const media::OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      warnings.add({}, "skipping {}", error.what());
    }
  }
}

std::optional<fs::path> Reading::only_image(std::span<const std::size_t> found,
                                            std::string_view written, const Location& where) const {
  if (found.size() == 1) return files.images[found.front()];
  if (found.empty()) {
    warnings.add(where, "skipping '{}': there is no such image in {}; put it there to use it",
                 excerpt(written), files.root.string());
  } else {
    problems.add(where, "'{}' may be {} or {}; rename one, or move it out of the folder",
                 excerpt(written), files.images[found[0]].string(),
                 files.images[found[1]].string());
  }
  return std::nullopt;
}

Dataset read_dataset(const fs::path& folder, std::optional<Layout> layout,
                     const std::optional<TextFile>& names, int threads, Warnings& warnings) {
  require_folder(folder);
  const Inventory files = Inventory::of(folder);
  if (files.images.empty()) {
    fail_at({folder},
            "there are no images, such as .jpg or .png, here or in the folders within; give the "
            "folder that holds both the images and their labels");
  }
  const ImageIndex images(files.images);
  data::Problems problems;
  const Reading reading{files, images, names, threads, warnings, problems};
  const LayoutReader* const reader = choose_reader(reading, layout);
  if (!reader && layout && layout != Layout::folders) {
    fail_at({folder}, "there are no {} for its images; leave out --layout", describe(*layout));
  }
  if (!reader && !layout) refuse_json_for_each_image(reading);
  Dataset set = reader ? reader->read(reading) : read_folder_layout(reading);
  problems.throw_if_any();
  if (!reader && set.names.size() < 2) {
    fail_at({folder},
            "its {} images have no labels that gloam reads; export them as YOLO .txt, Pascal VOC "
            "XML or COCO JSON, or for a classifier give each of two or more classes a folder",
            files.images.size());
  }
  std::erase_if(set.samples, [](const Sample& sample) { return sample.header.width == 0; });
  if (std::ranges::all_of(set.samples, [](const Sample& one) { return one.objects.empty(); })) {
    fail_at({folder},
            "no image that can be read has {} in its {}; label some, or export them again",
            reader ? "a box" : "a class", describe(set.layout));
  }
  warn_of_unused_classes(set, folder, warnings);
  return set;
}

}  // namespace gloam::project
