#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "backends/memory.h"

/// For back ends whose kernels run beside the host, in memory of their own.
namespace gloam::backends {

/// Floats on the host through which one tensor enters or leaves a device.
class Port {
 public:
  virtual ~Port() = default;

  /// Waits until no copy is using them.
  virtual float* host() = 0;

  /// Both return at once, and take their turn in the queue that made the port.
  virtual void send(float* device) = 0;
  virtual void receive(const float* device) = 0;
};

/// Work that a device does in order, while the host goes on. It serves one thread at a time.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// Queues the kernels that `launch` starts, which must be the same on every call.
  using Replay = std::function<void()>;

  virtual ~Queue() = default;

  /// Zeroed. Throws Error if the device has not that much.
  virtual std::shared_ptr<Memory> allocate(std::size_t floats) = 0;
  virtual std::unique_ptr<Port> make_port(std::size_t floats) = 0;
  virtual void zero(float* device, std::size_t floats) = 0;

  /// Something that does what `launch` does, and after its first uses far more cheaply.
  virtual Replay record(std::function<void()> launch) = 0;

  /// Until all is done. Throws Error if any of it failed.
  virtual void wait() = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::shared_ptr<Queue> make_queue() const = 0;
};

}  // namespace gloam::backends
