#pragma once

#include <functional>
#include <span>
#include <string>

#include "gloam/results.h"

namespace gloam::media {

/// The label for the detections of one box, given best first: "dog 65%, cat 55%". Where that is
/// more than `fits`, an ellipsis replaces the last detections, and then the end of the first name.
/// The result is printable: UTF-8 without control characters, whatever bytes the names hold.
std::string label_text(std::span<const Detection> detections,
                       const std::function<bool(const std::string&)>& fits);

}  // namespace gloam::media
