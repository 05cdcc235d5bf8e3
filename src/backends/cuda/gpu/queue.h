#pragma once

#include "backends/cuda/gpu/status.h"
#include "backends/device.h"

namespace gloam::backends::cuda::gpu {

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

Stream make_stream();
Event make_event(unsigned flags = cudaEventDisableTiming);

/// A CUDA stream. What it records becomes a CUDA graph.
class GpuQueue final : public Queue {
 public:
  explicit GpuQueue(int gpu);

  /// Also makes this queue's GPU the calling thread's current one.
  cudaStream_t stream() const;

  std::shared_ptr<Memory> allocate(std::size_t floats) override;
  std::unique_ptr<Port> make_port(std::size_t floats) override;
  void zero(float* device, std::size_t floats) override;
  Replay record(std::function<void()> launch) override;
  void wait() override;

 private:
  int gpu_;
  Stream stream_;
};

inline cudaStream_t stream_of(Queue& queue) {
  return static_cast<GpuQueue&>(queue).stream();
}

}  // namespace gloam::backends::cuda::gpu
