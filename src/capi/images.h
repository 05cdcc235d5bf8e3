#pragma once

#include <string_view>

#include "base/image_options.h"
#include "capi/planar.h"

namespace gloam::capi {

/// With the file's own size and colours.
Planar read_planar(const char* file, const ImageOptions& options);
/// The same from the file's content.
Planar decode_planar(std::string_view bytes, const ImageOptions& options);

}  // namespace gloam::capi
