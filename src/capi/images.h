#pragma once

#include <string_view>

#include "capi/planar.h"

namespace gloam::capi {

/// With the file's own size and channels.
Planar read_planar(const char* file);
/// The same from the file's content.
Planar decode_planar(std::string_view bytes);

}  // namespace gloam::capi
