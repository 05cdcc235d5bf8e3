#include "runtime/settings.h"

#include "backends/cpu/backend.h"
#include "backends/reference/backend.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/system.h"

namespace gloam::runtime {

std::unique_ptr<backends::Backend> make_backend(Backend backend) {
  return backend == Backend::reference ? backends::reference::make_backend()
                                       : backends::cpu::make_backend();
}

int thread_count(int requested) {
  if (requested < 0 || requested > limits::threads) {
    fail("cannot use {} threads; give 1 up to the limit of {}, or 0 for one on each core",
         requested, limits::threads);
  }
  return requested > 0 ? requested : physical_cores();
}

}  // namespace gloam::runtime
