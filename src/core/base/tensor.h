#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

namespace gloam {

/// The extent of a tensor. It says nothing of the order in memory: that is a Layout.
struct Shape {
  int n = 1;  ///< Samples; for convolution weights, filters.
  int c = 1;
  int h = 1;
  int w = 1;

  /// A shape from computed extents. Throws Error if it is empty or past the limit on elements.
  static Shape checked(std::int64_t n, std::int64_t c, std::int64_t h, std::int64_t w);

  std::int64_t size() const { return std::int64_t{n} * c * h * w; }
  int sample_size() const { return c * h * w; }
  int pixels() const { return n * h * w; }

  friend bool operator==(const Shape&, const Shape&) = default;
};

/// One sample in Darknet's order, width x height x channels.
std::string to_string(const Shape& shape);

/// `dividend / divisor` rounded up, for operands that are not negative.
template <class T>
constexpr T divide_up(T dividend, T divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

/// How an element is stored. Only a device holds any but f32.
enum class ElementType { f32, f16, bf16 };

constexpr int bytes_of(ElementType type) {
  switch (type) {  // No default, so that the compiler names a type that is missing.
    case ElementType::f16:
    case ElementType::bf16: return 2;
    case ElementType::f32: break;
  }
  return 4;
}

/// Where a tensor's elements lie: a shape, and the distance between neighbours along each axis.
struct Layout {
  Shape shape;
  std::ptrdiff_t n_stride = 0;
  std::ptrdiff_t c_stride = 0;
  std::ptrdiff_t h_stride = 0;
  std::ptrdiff_t w_stride = 0;
  ElementType type = ElementType::f32;

  /// NCHW, the order of Darknet's files. Weights and other constants have it.
  static Layout planar(const Shape& shape) {
    return {shape, shape.sample_size(), std::ptrdiff_t{shape.h} * shape.w, shape.w, 1};
  }

  /// NHWC, the order of everything that a plan computes. A pixel stride above the channel count
  /// makes the tensor a range of channels in a wider one.
  static Layout channels_last(const Shape& shape, std::ptrdiff_t pixel_stride) {
    return {shape, pixel_stride * shape.w * shape.h, 1, pixel_stride * shape.w, pixel_stride};
  }

  /// Where the element lies that comes at `position` in NCHW order.
  std::ptrdiff_t offset_of(int position) const {
    const int row = position / shape.w;
    const int plane = row / shape.h;
    return plane / shape.c * n_stride + plane % shape.c * c_stride + row % shape.h * h_stride +
           position % shape.w * w_stride;
  }

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Elements that someone else owns.
template <class T>
struct TensorView : Layout {
  T* data = nullptr;

  T& operator()(int n, int c, int y, int x) const {
    return data[n * n_stride + c * c_stride + y * h_stride + x * w_stride];
  }

  /// The first channel of a pixel.
  T* pixel(int n, int y, int x) const { return &(*this)(n, 0, y, x); }

  // NOLINTNEXTLINE(google-explicit-constructor): adds const, as a pointer does.
  operator TensorView<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {*this, data};
  }
};

using View = TensorView<float>;
using ConstView = TensorView<const float>;

/// Calls `visit(n, c, y, x)` for each element, in NCHW order.
template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  for (int n = 0; n < shape.n; ++n) {
    for (int c = 0; c < shape.c; ++c) {
      for (int y = 0; y < shape.h; ++y) {
        for (int x = 0; x < shape.w; ++x) visit(n, c, y, x);
      }
    }
  }
}

/// Between tensors of one shape, in any two layouts.
template <class From, class To>
void copy_tensor(const TensorView<From>& from, const TensorView<To>& to) {
  for_each_index(from.shape,
                 [&](int n, int c, int y, int x) { to(n, c, y, x) = from(n, c, y, x); });
}

constexpr std::size_t cache_line_floats = 16;

/// Uninitialised floats that start on a cache line, and lie in huge pages if they fill any.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size);

  float* data() { return data_.get(); }
  const float* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::span<float> span() { return {data(), size_}; }
  std::span<const float> span() const { return {data(), size_}; }

  /// Keeps the first `size` floats. The others take no memory if they were never written.
  void truncate(std::size_t size) { size_ = size; }

  /// Gives the system back the memory of the first `count` floats, which must not be read again.
  void discard_first(std::size_t count);

 private:
  struct Free {
    void operator()(float* data) const;
  };

  std::unique_ptr<float, Free> data_;
  std::size_t size_ = 0;
};

}  // namespace gloam
