#pragma once

namespace gloam::test {

/// Calls of operator new so far. It stays 0 under AddressSanitizer, which has its own.
int allocations();

}  // namespace gloam::test
