#pragma once

#include <memory>

#include "backends/backend.h"
#include "gloam/options.h"

namespace gloam::runtime {

std::unique_ptr<backends::Backend> make_backend(Backend backend);

/// The number of threads for a user's request, where 0 asks for one on each physical core.
int thread_count(int requested);

}  // namespace gloam::runtime
