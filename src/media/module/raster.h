#pragma once

#include <cstdint>
#include <opencv2/core/mat.hpp>

#include "gloam/pixels.h"

namespace gloam::media {

/// Throws Error if an image is past the limit on pixels.
void check_area(std::int64_t width, std::int64_t height);

/// A black image. Throws Error, and allocates nothing, if it is past the limit on pixels.
Image blank_image(std::int64_t width, std::int64_t height, PixelFormat format);

/// A matrix that shares the pixels. OpenCV has no read-only kind, so constness is up to the caller.
cv::Mat as_mat(ImageView image);

/// Copies samples between 8-bit matrices of one size. Grey fills all three colours. Alpha is
/// copied if both sides have it, and otherwise left alone. Only grey can be copied to grey.
void copy_pixels(const cv::Mat& from, PixelFormat from_format, cv::Mat to, PixelFormat to_format);

/// A copy in another format, by the rules of `copy_pixels`.
Image converted(const cv::Mat& pixels, PixelFormat from_format, PixelFormat to_format);

}  // namespace gloam::media
