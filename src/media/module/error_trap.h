#pragma once

#include <csetjmp>
#include <string>

#include "base/error.h"

namespace gloam::media {

/// Turns a C decoder's failure into an Error. Its error callback must not return, and may not
/// throw through the decoder's frames, so it jumps back here.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
class ErrorTrap {
 public:
  /// The jump skips destructors: `calls` must own nothing while it is inside the decoder.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(landing_) != 0) {
      fail("the image is damaged or unsupported ({}); copy or download it again", cause_);
    }
    calls();
  }

  [[noreturn]] void spring(const char* cause) {
    cause_ = cause;
    std::longjmp(landing_, 1);
  }

  [[noreturn]] void spring_truncated() { spring("the file is truncated"); }

 private:
  std::jmp_buf landing_{};
  std::string cause_;
};
// NOLINTEND(modernize-avoid-setjmp-longjmp)

}  // namespace gloam::media
