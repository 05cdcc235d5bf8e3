#include "support/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<int> allocation_count = 0;

}  // namespace

// AddressSanitizer has its own, and checks that they are used in pairs.
#ifndef __SANITIZE_ADDRESS__
void* operator new(std::size_t size) {
  ++allocation_count;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept {
  std::free(memory);
}
#endif

int gloam::test::allocations() {
  return allocation_count;
}
