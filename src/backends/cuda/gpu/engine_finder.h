#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backends/cuda/gpu/library.h"

namespace gloam::backends::cuda::gpu {

/// Chooses among what the libraries offer, once for each problem: layers repeat.
class EngineFinder {
 public:
  explicit EngineFinder(int gpu) : gpu_(gpu) {}

  std::shared_ptr<const Engine> find(const Problem& problem);

 private:
  std::shared_ptr<const Engine> choose(const Problem& problem);

  int gpu_;
  std::mutex mutex_;
  std::shared_ptr<Library> cudnn_;
  std::shared_ptr<Library> cublas_;
  std::vector<std::pair<Problem, std::shared_ptr<const Engine>>> found_;
};

}  // namespace gloam::backends::cuda::gpu
