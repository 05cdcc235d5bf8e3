#pragma once

namespace gloam {

/// The forks of Darknet read a few cfg keys and weight layouts differently: see docs/darknet.md.
enum class Dialect {
  automatic,  ///< Told from the cfg's keys, and then from the weights' header.
  alexeyab,   ///< Also hank-ai's fork.
  pjreddie,
};

enum class Backend {
  cpu,        ///< SIMD kernels on threads.
  reference,  ///< Plain and slow, for checking results.
};

/// Where and how a network runs.
struct RunOptions {
  /// 0 asks for one on each physical core that the process may use. The caller's thread is one.
  int threads = 0;
  Backend backend = Backend::cpu;
};

}  // namespace gloam
