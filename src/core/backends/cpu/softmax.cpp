// Kernels that turn a pixel's channels into shares of their sum, and their gradients. They run once
// in a network, on few values, so only some of their loops use vectors.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/simd/pixelwise.h"

namespace gloam::backends::cpu {
namespace {

using graph::NormalizeChannels;

/// The same channels of one pixel in each of a kernel's tensors.
struct Channels {
  const Launch& launch;
  int pixel;
  int first;
  int count;

  std::span<const float> in(int index) const { return of(launch.inputs[index]); }
  std::span<float> out() const { return of(launch.output); }

  template <class T>
  std::span<T> of(const TensorView<T>& tensor) const {
    return {Block{pixel, first}.of(tensor).data, static_cast<std::size_t>(count)};
  }
};

/// Calls `body(channels)` for each run of each pixel.
template <class Body>
std::unique_ptr<Kernel> run_kernel(std::string_view name, std::vector<int> run_lengths, Body body) {
  return plain_kernel(name, {}, [lengths = std::move(run_lengths), body](const Launch& launch) {
    const Shape& shape = launch.output.shape;
    for_each_item(launch.pool, shape.pixels(), shape.size(), [&](int pixel, int) {
      int first = 0;
      for (const int length : lengths) {
        if (length > 0) body(Channels{launch, pixel, first, length});
        first += length;
      }
    });
  });
}

/// Writes exp(x − the largest x), and returns that largest.
float write_exponentials(const Channels& run) {
  const float largest = std::ranges::max(run.in(0));
  simd::exponential(1, largest, {run.in(0).data()}, {run.out().data()}, {1, run.count});
  return largest;
}

void divide_by_sum(const Channels& run, double epsilon) {
  const std::span<float> y = run.out();
  const double sum = std::accumulate(y.begin(), y.end(), epsilon);
  simd::affine(static_cast<float>(1 / sum), 0, {y.data()}, {y.data()}, {1, run.count});
}

/// Σ dy · y
float projection(std::span<const float> dy, std::span<const float> y) {
  return static_cast<float>(std::inner_product(dy.begin(), dy.end(), y.begin(), 0.0));
}

void normalize_pixel(const NormalizeChannels& op, const Channels& run) {
  if (op.kind == NormalizeChannels::Kind::clamp) {
    std::ranges::transform(run.in(0), run.out().begin(),
                           [&](float x) { return std::max(x, op.floor); });
    return divide_by_sum(run, op.epsilon);
  }
  // An absolute epsilon is shifted along with the exponentials.
  const double largest = write_exponentials(run);
  divide_by_sum(run,
                op.epsilon * (op.kind == NormalizeChannels::Kind::exp ? std::exp(-largest) : 1));
}

void normalize_pixel_gradient(const NormalizeChannels& op, const Channels& run) {
  using Op = graph::NormalizeChannelsGradient;
  const std::span<const float> dy = run.in(Op::dy);
  const std::span<const float> x = run.in(Op::x);
  const std::span<const float> y = run.in(Op::y);
  const std::span<float> dx = run.out();
  const float shared = projection(dy, y);
  if (op.kind == NormalizeChannels::Kind::clamp) {
    float sum = op.epsilon;
    for (const float value : x) sum += std::max(value, op.floor);
    for (int c = 0; c < run.count; ++c) dx[c] = x[c] > op.floor ? (dy[c] - shared) / sum : 0;
    return;
  }
  for (int c = 0; c < run.count; ++c) dx[c] = y[c] * (dy[c] - shared);
  if (op.kind == NormalizeChannels::Kind::shifted_exp) {
    dx[std::ranges::max_element(x) - x.begin()] -= std::accumulate(dx.begin(), dx.end(), 0.0F);
  }
}

}  // namespace

std::unique_ptr<Kernel> make_kernel(const graph::Softmax& op, const Signature&) {
  return run_kernel(graph::Softmax::name, op.run_lengths,
                    [rate = 1 / op.temperature](const Channels& run) {
                      simd::softmax(rate, {run.in(0).data()}, {run.out().data()}, {1, run.count});
                    });
}

std::unique_ptr<Kernel> make_kernel(const graph::SoftmaxGradient& op, const Signature&) {
  using Op = graph::SoftmaxGradient;
  const float rate = 1 / op.softmax.temperature;
  return run_kernel(Op::name, op.softmax.run_lengths, [rate](const Channels& run) {
    const float shared = projection(run.in(Op::dy), run.in(Op::y));
    std::ranges::transform(run.in(Op::dy), run.in(Op::y), run.out().begin(),
                           [&](float dy, float y) { return y * (dy - shared) * rate; });
  });
}

std::unique_ptr<Kernel> make_kernel(const NormalizeChannels& op, const Signature& signature) {
  return run_kernel(NormalizeChannels::name, {signature.output.shape.c},
                    [op](const Channels& run) { normalize_pixel(op, run); });
}

std::unique_ptr<Kernel> make_kernel(const graph::NormalizeChannelsGradient& op,
                                    const Signature& signature) {
  return run_kernel(graph::NormalizeChannelsGradient::name, {signature.output.shape.c},
                    [op](const Channels& run) { normalize_pixel_gradient(op.normalize, run); });
}

}  // namespace gloam::backends::cpu
