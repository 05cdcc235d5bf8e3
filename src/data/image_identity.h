#pragma once

#include <cstddef>
#include <vector>

#include "data/image_list.h"

/// Which paths of lists lead to the same image.
namespace gloam::data {

/// Whether a link with a name of its own is an image of its own, as it is for a file of results.
enum class Aliases { merge, keep };

/// The indices of the list's images, without those that an earlier line leads to as well. It warns
/// of those.
std::vector<std::size_t> distinct_images(const ImageList& list, Aliases aliases,
                                         Warnings& warnings);

/// For each image: whether the .data file's `train` list, or without that key the `fallback`, has
/// it too, by any path or link. A list that cannot be read has no images.
std::vector<bool> find_training_images(const ImageList& list, const darknet::Section& data,
                                       std::string_view fallback, int threads);

}  // namespace gloam::data
