#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/text_file.h"
#include "data/problems.h"
#include "project/dataset.h"
#include "project/inventory.h"

/// The ways in which people keep labelled images. docs/init.md describes each.
namespace gloam::project {

/// Such as "Pascal VOC XML".
std::string_view describe(Layout layout);

/// Without a layout, it tells from the files. What can be skipped is a warning; all else is one
/// Error, with a line for each problem. The parts are only those that the files state.
Dataset read_dataset(const fs::path& folder, std::optional<Layout> layout,
                     const std::optional<TextFile>& names, int threads, Warnings& warnings);

/// What the reader of each layout works with.
struct Reading {
  const Inventory& files;
  const ImageIndex& images;  ///< Of `files.images`.
  const std::optional<TextFile>& names;
  int threads;
  Warnings& warnings;
  data::Problems& problems;

  /// Reads each image's header. One that cannot be read gets a warning, and a width of 0.
  void measure(std::span<Sample> samples) const;

  /// The one image among these places, or else nothing and a message at `where`.
  std::optional<fs::path> only_image(std::span<const std::size_t> found, std::string_view written,
                                     const Location& where) const;
};

/// For each layout of a detector: the files that show that a folder has it, and its reader.
std::vector<fs::path> label_files(const Inventory& files, const ImageIndex& images);
Dataset read_label_layout(const Reading& reading);

std::vector<fs::path> voc_files(const Inventory& files, const ImageIndex& images);
Dataset read_voc_layout(const Reading& reading);

std::vector<fs::path> coco_files(const Inventory& files, const ImageIndex& images);
Dataset read_coco_layout(const Reading& reading);

/// It has no class if the images are not in folders of classes.
Dataset read_folder_layout(const Reading& reading);

}  // namespace gloam::project
