#pragma once

#include "gloam/pixels.h"

namespace gloam {

/// A caller's image with `row_bytes` filled in. Throws Error if it cannot be an image.
ImageView checked(ImageView image);

}  // namespace gloam
