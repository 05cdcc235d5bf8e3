#include "backends/cuda/gpu/engine_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <limits>

#include "backends/cuda/gpu/queue.h"
#include "base/error.h"

namespace gloam::backends::cuda::gpu {
namespace {

int knob(const char* name, int fallback) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : fallback;
}

/// Times engines on zeros, as a captured plan would run them.
class Trial {
 public:
  Trial(int gpu, const Problem& problem) : queue_(std::make_shared<GpuQueue>(gpu)), is_small_(problem.x.shape.size() + problem.y.shape.size() < 1 << 22) {
    const auto room_for = [&](const Layout& layout) {
      const std::size_t bytes = layout.n_stride * layout.shape.n * bytes_of(layout.type);
      float* const start = tensors_.emplace_back(queue_->allocate(bytes / 4 + 8))->data();
      return reinterpret_cast<std::byte*>(start) + problem.alignment % 16;
    };
    addresses_ = {room_for(problem.x), room_for(problem.weights), room_for(problem.y)};
    addresses_.bias = addresses_.weights;
    if (problem.epilogue && problem.epilogue->residual) {
      addresses_.residual = room_for(*problem.epilogue->residual);
    }
  }

  float milliseconds(const Engine& engine) {
    if (!workspace_ || workspace_floats_ < engine.workspace_floats()) {
      workspace_.reset();
      workspace_ = queue_->allocate(workspace_floats_ = engine.workspace_floats());
    }
    int runs = 1;
    const Queue::Replay replay = queue_->record([&] {
      for (int run = 0; run < runs; ++run) engine.run(*queue_, addresses_, workspace_->data());
    });
    replay();
    // One launch of a graph costs as much as a small product, so those are repeated more.
    runs = is_small_ ? 16 : 2;
    replay();
    float least = std::numeric_limits<float>::max();
    for (int sample = 0; sample < 3; ++sample) {
      check(cudaEventRecord(start_.get(), queue_->stream()), "timing an engine");
      replay();
      check(cudaEventRecord(end_.get(), queue_->stream()), "timing an engine");
      queue_->wait();
      float total = 0;
      check(cudaEventElapsedTime(&total, start_.get(), end_.get()), "timing an engine");
      least = std::min(least, total / static_cast<float>(runs));
    }
    return least;
  }

 private:
  std::shared_ptr<GpuQueue> queue_;
  bool is_small_;
  std::vector<std::shared_ptr<Memory>> tensors_;
  std::shared_ptr<Memory> workspace_;
  std::size_t workspace_floats_ = 0;
  Addresses addresses_;
  Event start_ = make_event(cudaEventDefault);
  Event end_ = make_event(cudaEventDefault);
};

}  // namespace

Solution EngineFinder::find(const Problem& problem) {
  const auto lock = lock_libraries();
  const auto known = std::ranges::find(found_, problem, [](const auto& pair) { return pair.first; });
  if (known != found_.end()) return known->second;
  check(cudaSetDevice(gpu_), "choosing the GPU");
  return found_.emplace_back(problem, choose(problem)).second;
}

Solution EngineFinder::choose(const Problem& problem) {
  if (!cudnn_) cudnn_ = open_cudnn();
  if (!cublas_) cublas_ = open_cublas();
  int wanted = problem.epilogue ? knob("X_FUSE", 0) : knob("X_TUNE", 1);
  Solution best;
  if (wanted == 0) return best;
  if (knob("X_TUNE", 1) == 1) {
    const auto first = [&](std::shared_ptr<const Engine> engine) { best.engine = std::move(engine); return false; };
    cublas_->offer_engines(problem, first);
    if (!best.engine) cudnn_->offer_engines(problem, first);
    return best;
  }
  Trial trial(gpu_, problem);
  float fastest = std::numeric_limits<float>::max();
  std::string log = fmt::format("X r{} {}x{}s{}>{}s{} k{}/{} g{} e{}{}:", int(problem.result), problem.x.shape.n, to_string(problem.x.shape), problem.x.w_stride, problem.y.shape.c, problem.y.w_stride, problem.window.x.size, problem.window.x.stride, problem.groups, problem.epilogue ? int(problem.epilogue->activation) : -1, problem.epilogue && problem.epilogue->residual ? "+r" : "");
  auto clock = std::chrono::steady_clock::now();
  const auto take = [&](std::shared_ptr<const Engine> engine) {
    float time = 0;
    try {
      time = trial.milliseconds(*engine);
    } catch (const Error& error) {
      log += fmt::format(" [{} {}]", engine->name(), error.what());
      return --wanted > 0;
    }
    const auto now = std::chrono::steady_clock::now();
    log += fmt::format(" [{} {:.1f}us {}ms]", engine->name(), time * 1e3, std::chrono::duration_cast<std::chrono::milliseconds>(now - clock).count());
    clock = now;
    if (time < fastest) {
      fastest = time;
      best.microseconds = time * 1e3;
      best.engine = std::move(engine);
    }
    return --wanted > 0;
  };
  cudnn_->offer_engines(problem, take);
  cublas_->offer_engines(problem, take);
  if (knob("X_LOG", 0)) fmt::print(stderr, "{}\n", log);
  return best;
}

}  // namespace gloam::backends::cuda::gpu
