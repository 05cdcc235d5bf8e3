#pragma once

#include <opencv2/core/mat.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "gloam/pixels.h"

namespace gloam::test {

/// Seeded noise, which does not compress and shows any sample out of place.
cv::Mat noise(int width, int height, int type);

/// The file that OpenCV writes for a matrix.
std::string encoded(const cv::Mat& pixels, const std::string& extension,
                    const std::vector<int>& options = {});

/// What read_image makes of a file, named picture.dat, with this content.
Image read_bytes(std::string_view bytes);

/// A copy of a `gray`, `rgb` or `rgba` image in OpenCV's order of colours.
cv::Mat to_mat(const Image& image);

/// The largest difference between two samples; infinite if sizes or types differ.
double max_difference(const cv::Mat& a, const cv::Mat& b);

}  // namespace gloam::test
