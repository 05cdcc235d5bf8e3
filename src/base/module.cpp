#include "base/module.h"

#include <dlfcn.h>

#include "base/error.h"

namespace gloam {

void* load_module(std::string_view name, std::string_view remedy) {
  void* const library = dlopen(fmt::format("libgloam-{}.so", name).c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* const factory =
      library ? dlsym(library, fmt::format("gloam_{}_module", name).c_str()) : nullptr;
  if (!factory) fail("cannot load the {} module ({}); {}", name, dlerror(), remedy);
  return factory;
}

}  // namespace gloam
