#include "tools/project/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/thread_pool.h"
#include "media/image/images.h"
#include "tools/project/classes.h"
#include "tools/project/formats.h"

namespace gloam::project {
namespace {

/// Images by the folder that they are in, however deep, among those directly in one folder.
struct Branches {
  fs::path folder;
  std::map<std::string, std::vector<fs::path>> images;
  std::vector<fs::path> loose;
};

Branches branches_in(const fs::path& folder, std::span<const fs::path> images) {
  Branches found{folder};
  for (const fs::path& image : images) {
    const fs::path below = image.lexically_relative(folder);
    (below.has_parent_path() ? found.images[below.begin()->string()] : found.loose)
        .push_back(image);
  }
  return found;
}

/// Archives often wrap all in a folder or two, as in cats/data/train.
Branches first_branches(const fs::path& folder, std::span<const fs::path> images) {
  Branches found = branches_in(folder, images);
  while (found.images.size() == 1) {
    const auto& [name, inner] = *found.images.begin();
    Branches deeper = branches_in(found.folder / name, inner);
    if (deeper.images.empty()) break;
    found = std::move(deeper);
  }
  return found;
}

/// "train" may also be a class, beside "car" and "ship". As a subset, it has folders of its own.
bool has_subsets(const Branches& top) {
  const auto is_subset = [](const auto& branch) {
    return subset_named(branch.first) != Subset::unassigned;
  };
  return std::ranges::all_of(top.images, is_subset) ||
         std::ranges::any_of(top.images, [&](const auto& branch) {
           return subset_named(branch.first) == Subset::train &&
                  first_branches(top.folder / branch.first, branch.second).images.size() > 1;
         });
}

/// A folder for each class, which may lie in folders such as train and val. The set has no class if
/// the images are not in such folders.
Dataset read_class_folders(const Reading& reading) {
  Dataset set{.format = DatasetFormat::folders};
  ClassList classes(reading.options.names);
  std::vector<fs::path> unclassed;
  const auto add = [&](const Branches& branches, Subset subset) {
    std::ranges::copy(branches.loose, std::back_inserter(unclassed));
    for (const auto& [name, images] : branches.images) {
      const auto class_id = classes.number_of(name, {branches.folder / name}, reading.diagnostics);
      if (!class_id) continue;
      for (const fs::path& image : images) {
        set.samples.push_back({.image = image,
                               .subset = subset,
                               .objects = {{.class_id = *class_id, .is_class_only = true}},
                               .labelled_at = {image}});
      }
    }
  };
  const Branches top = first_branches(reading.files.root, reading.files.images);
  if (has_subsets(top)) {
    unclassed = top.loose;
    for (const auto& [name, images] : top.images) {
      const Subset subset = subset_named(name);
      const Branches inner = first_branches(top.folder / name, images);
      // A folder of unlabelled images for a contest, such as test/images, is no class.
      const bool is_wrapper = inner.images.size() == 1 &&
                              (inner.images.contains("images") || inner.images.contains(name));
      if (subset == Subset::unassigned || is_wrapper) {
        std::ranges::copy(images, std::back_inserter(unclassed));
      } else {
        add(inner, subset);
      }
    }
  } else {
    add(top, Subset::unassigned);
  }
  if (set.samples.empty()) return set;
  if (!unclassed.empty()) {
    reading.diagnostics.warn(
        {unclassed.front()},
        "skipping {} images that are in no class's folder; move them into one to "
        "use them",
        unclassed.size());
  }
  set.names = classes.names();
  reading.options.keep_wanted(set.samples, [](const Sample&) { return true; });
  reading.read_headers(set);
  return set;
}

struct FormatReader {
  DatasetFormat format;
  std::vector<fs::path> (*files)(const Inventory&, const ImageIndex&);
  Dataset (*read)(const Reading&);
};

constexpr FormatReader detector_formats[] = {{DatasetFormat::yolo, yolo_files, read_yolo},
                                             {DatasetFormat::voc, voc_files, read_voc},
                                             {DatasetFormat::coco, coco_files, read_coco}};

/// Null if the folder has no annotations of boxes. Of several formats, that for most images wins.
const FormatReader* choose_reader(const Reading& reading) {
  const std::optional<DatasetFormat> wanted = reading.options.format;
  if (wanted && !reading.options.file.empty()) {
    return std::ranges::find(detector_formats, *wanted, &FormatReader::format);
  }
  struct Found {
    const FormatReader* reader;
    std::vector<fs::path> files;
  };
  std::vector<Found> found;
  for (const FormatReader& reader : detector_formats) {
    if (wanted && wanted != reader.format) continue;
    std::vector<fs::path> files = reader.files(reading.files, reading.images);
    if (!files.empty() && !reading.files.images.empty()) {
      found.push_back({&reader, std::move(files)});
    }
  }
  if (found.empty()) {
    const bool takes_labels = wanted.value_or(DatasetFormat::yolo) == DatasetFormat::yolo;
    // The labels of a folder such as images/val lie outside it.
    const bool is_part =
        reading.options.scoring && std::ranges::any_of(reading.files.images, has_usual_label);
    return takes_labels && (is_part || has_yaml_for_elsewhere(reading.files)) ? &detector_formats[0]
                                                                              : nullptr;
  }
  if (found.size() == 1) return found.front().reader;
  // To count a COCO file's images would take reading it, so it stands for half of them.
  const auto images_covered = [&](const Found& one) -> std::size_t {
    if (one.reader->format == DatasetFormat::coco) return (reading.files.images.size() + 1) / 2;
    if (one.reader->format != DatasetFormat::yolo) return one.files.size();
    // Text files in a place of their own are likelier a model's output than a second export.
    if (std::ranges::none_of(reading.files.images, has_usual_label)) return 0;
    // Label files that are mostly empty are an export that was begun and given up.
    const auto is_filled = [](const fs::path& file) {
      return !trim(Inventory::start_of(file)).empty();
    };
    const auto filled = static_cast<std::size_t>(std::ranges::count_if(one.files, is_filled));
    return 2 * filled > one.files.size() ? one.files.size() : filled;
  };
  const FormatReader* const chosen = std::ranges::max_element(found, {}, images_covered)->reader;
  for (const auto& [reader, files] : found) {
    if (reader == chosen) continue;
    reading.diagnostics.warn({files.front()},
                             "ignoring {}, since there are also {}; --layout {} chooses this",
                             describe(reader->format), describe(chosen->format),
                             format_words[static_cast<int>(reader->format)]);
  }
  return chosen;
}

void require_folder(const fs::path& folder) {
  if (!is_present(folder)) {
    fail("there is no folder at {}; give the one that holds the images and their labels",
         fs::absolute(folder).lexically_normal().string());
  }
  if (!fs::is_directory(folder)) {
    fail_at({folder},
            "this is a file; give the folder that holds the images and their labels, or its "
            "data.yaml, and unpack an archive first");
  }
}

/// Without the images that were skipped. Throws Error if no label is left.
void keep_usable_samples(Dataset& set, const fs::path& folder) {
  for (const Sample& sample : set.samples) {
    if (sample.header.width == 0) set.skipped.emplace(sample.subset, sample.image.stem());
  }
  std::erase_if(set.samples, [](const Sample& sample) { return sample.header.width == 0; });
  if (set.samples.empty()) {
    fail_at({folder},
            "its {} match no image that can be used; give the folder that holds both the images "
            "and their labels, and see to the warnings",
            describe(set.format));
  }
  if (std::ranges::all_of(set.samples, [](const Sample& one) {
        return one.objects.empty() && one.difficult.empty();
      })) {
    fail_at({folder},
            "no image that can be read has a box in its {}; label some, or export them again",
            describe(set.format));
  }
}

}  // namespace

std::string_view describe(DatasetFormat format) {
  switch (format) {
    case DatasetFormat::yolo: return "YOLO label files";
    case DatasetFormat::voc: return "Pascal VOC XML files";
    case DatasetFormat::coco: return "COCO JSON files";
    case DatasetFormat::folders: break;
  }
  return "folders of one class each";
}

std::optional<DatasetFormat> format_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  const auto* const found = std::ranges::find(format_words, word);
  if (found == std::end(format_words)) {
    fail("the layout is '{}', but must be one of {}", excerpt(word), fmt::join(format_words, ", "));
  }
  return static_cast<DatasetFormat>(found - std::begin(format_words));
}

void Reading::read_headers(Dataset& set) const {
  const std::span samples(set.samples);
  // Otherwise each image would be skipped for want of the module.
  if (!samples.empty() && !media::has_images_module()) media::inspect_image(samples.front().image);
  set.images = options.images;
  std::vector<std::exception_ptr> faults(samples.size());
  ThreadPool(options.threads).parallel_for(static_cast<int>(samples.size()), [&](int index, int) {
    Sample& sample = samples[index];
    try {
      try {
        sample.header = media::inspect_image(sample.image, set.images);
      } catch (const UnknownSampleRange& error) {
        sample.header = media::inspect_image(sample.image, {set.images.channels, error.found});
        throw;
      }
    } catch (const std::exception&) {
      faults[index] = std::current_exception();
    }
  });
  // One range is not known to suit images that were read without it.
  const bool is_mixed = std::ranges::count(faults, std::exception_ptr()) > 0;
  for (const std::exception_ptr& fault : faults) {
    try {
      if (fault) std::rethrow_exception(fault);
    } catch (const media::OutOfMemory&) {
      throw;
    } catch (const UnknownSampleRange& error) {
      if (options.scoring) throw;
      if (is_mixed) {
        diagnostics.report(with_suffix(error, ", and give that cfg with --from"), "sample range");
      }
      const SampleRange range = set.images.sample_range.value_or(error.found);
      set.images.sample_range = {std::min(range.low, error.found.low),
                                 std::max(range.high, error.found.high)};
    } catch (const Error& error) {
      diagnostics.warn({}, "skipping {}", error.what());
    }
  }
}

Dataset read_dataset(const fs::path& folder, const ReadOptions& options, Diagnostics& warnings) {
  require_folder(folder);
  const Inventory files = Inventory::of(folder);
  for (const fs::path& predictions : files.predictions) {
    warnings.warn({predictions},
                  "skipping this folder, since its name says that it holds a model's output; if it "
                  "holds data, rename it");
  }
  const ImageIndex images(files.images, files.root);
  Diagnostics found = Diagnostics::within(warnings);
  SkippedImages skipped;
  const Reading reading{files, images, options, found, skipped};
  const std::optional<DatasetFormat> format = options.format;
  const FormatReader* const reader = choose_reader(reading);
  if (!reader && files.images.empty()) {
    fail_at({folder},
            "there are no images, such as .jpg or .png, here or in the folders within; give the "
            "folder that holds both the images and their labels");
  }
  if (!reader && format && format != DatasetFormat::folders) {
    fail_at({folder}, "there are no {} for its images; leave out --layout", describe(*format));
  }
  if (!reader && !format) refuse_unsupported_labels(files, images);
  Dataset set = reader ? reader->read(reading) : read_class_folders(reading);
  found.throw_if_errors();
  set.skipped = std::move(skipped);
  if (!options.names && !(options.scoring && options.scoring->keeps_spellings)) {
    merge_spellings(set, warnings);
    if (set.format == DatasetFormat::voc || set.is_for_classifier()) sort_classes(set);
  }
  const bool may_have_one_class = options.scoring && options.scoring->is_for_classifier;
  if (!reader && std::ssize(set.names) < (may_have_one_class ? 1 : 2)) {
    fail_at({folder},
            "its {} images have no labels that gloam reads; export them as YOLO .txt, Pascal VOC "
            "XML or COCO JSON, or for a classifier give each of two or more classes a folder",
            files.images.size());
  }
  keep_usable_samples(set, folder);
  if (!options.scoring) review_classes(set, {folder}, warnings);
  return set;
}

}  // namespace gloam::project
