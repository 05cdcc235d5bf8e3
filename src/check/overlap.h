#pragma once

#include <vector>

#include "data/image_list.h"

namespace gloam::check {

/// An image of the validation list, and one of the training list with the same bytes.
struct SharedImage {
  const data::ListedImage* validation = nullptr;
  const data::ListedImage* training = nullptr;
};

/// In the order of the validation list. A file is read only if the other list has one of its size
/// and extent, and then once, however many links there are to it.
std::vector<SharedImage> find_shared_images(const data::ImageList& training,
                                            const data::ImageList& validation, int threads);

}  // namespace gloam::check
