#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "core/backends/reference/activation.h"
#include "core/backends/reference/operands.h"
#include "core/graph/noise.h"

namespace gloam::backends::reference::statements {

using namespace graph;

template <class T>
struct Forward : Operands<T> {
  using Base = Operands<T>;
  using Base::in, Base::out, Base::fill, Base::for_each_pixel, Base::of_channel;

  [[noreturn]] static void refuse() { throw std::logic_error("this op is given, not computed"); }
  void operator()(const Input&) const { refuse(); }
  void operator()(const Parameter&) const { refuse(); }
  void operator()(const Variable&) const { refuse(); }
  void operator()(const State&) const { refuse(); }

  void operator()(const Constant& op) const {
    std::size_t position = 0;
    fill([&](int, int, int, int) { return op.pattern[position++ % op.pattern.size()]; });
  }

  void operator()(const Accumulate& op) const {
    const T factor = in.size() > Accumulate::factor ? of_channel(Accumulate::factor, 0) : 1;
    fill([&](int n, int c, int y, int x) {
      return (op.keep == 0 ? 0 : op.keep * in[Accumulate::target](n, c, y, x)) +
             (op.gain == 0 ? 0 : op.gain * factor * in[Accumulate::x](n, c, y, x));
    });
  }

  /// For one group and one output row at a time: im2col, and then weights times columns.
  void operator()(const Convolution& op) const {
    const auto& image = in[Convolution::x];
    const auto& weights = in[Convolution::weights];
    const Shape filter{1, weights.shape.c, weights.shape.h, weights.shape.w};
    const int filters_per_group = out.shape.c / op.groups;
    const int width = out.shape.w;
    std::vector<T> columns(filter.size() * width);
    std::vector<T> sums(width);

    for_each_index({out.shape.n, op.groups, out.shape.h, 1}, [&](int n, int group, int y, int) {
      T* cell = columns.data();
      for_each_index(filter, [&](int, int c, int tap_y, int tap_x) {
        const int sy = op.window.y.source(y, tap_y);
        for (int x = 0; x < width; ++x) {
          const int sx = op.window.x.source(x, tap_x);
          const bool inside = sy >= 0 && sy < image.shape.h && sx >= 0 && sx < image.shape.w;
          *cell++ = inside ? image(n, group * filter.c + c, sy, sx) : 0;
        }
      });

      for (int f = group * filters_per_group; f < (group + 1) * filters_per_group; ++f) {
        std::ranges::fill(sums, 0);
        const T* row = columns.data();
        for_each_index(filter, [&](int, int c, int tap_y, int tap_x) {
          const T weight = weights(f, c, tap_y, tap_x);
          for (int x = 0; x < width; ++x) sums[x] += weight * row[x];
          row += width;
        });
        const T unit = op.is_binary ? std::abs(weights(f, 0, 0, 0)) : 0;
        for (int x = 0; x < width; ++x) {
          if (unit > 0) sums[x] = unit * std::rint(sums[x] / unit);
          T value = activate(op.activation, sums[x] + of_channel(Convolution::bias, f));
          if (in.size() > Convolution::residual) value += in[Convolution::residual](n, f, y, x);
          out(n, f, y, x) = activate(op.final_activation, value);
        }
      }
    });
  }

  void operator()(const TransposedConvolution& op) const {
    using Self = TransposedConvolution;
    const auto& weights = in[Self::weights];
    fill([&](int n, int c, int y, int x) {
      return in.size() > Self::residual ? in[Self::residual](n, c, y, x) : 0;
    });
    for_each_index(in[Self::x].shape, [&](int n, int f, int y, int x) {
      const int first = f / (weights.shape.n / op.groups) * weights.shape.c;
      const T value = in[Self::x](n, f, y, x);
      for_each_tap(op.window, y, x, out.shape, [&](int tap_y, int tap_x, int to_y, int to_x) {
        for (int c = 0; c < weights.shape.c; ++c) {
          out(n, first + c, to_y, to_x) += value * weights(f, c, tap_y, tap_x);
        }
      });
    });
  }

  void operator()(const Pool& op) const {
    fill([&](int n, int c, int y, int x) {
      const Taps rows = op.window.y.taps_inside(y, in[0].shape.h);
      const Taps columns = op.window.x.taps_inside(x, in[0].shape.w);
      const auto cell = [&](int row, int column) {
        return in[0](n, c, op.window.y.source(y, row), op.window.x.source(x, column));
      };
      T largest = cell(rows.first, columns.first);
      T sum = 0;
      for (int row = rows.first; row < rows.end; ++row) {
        for (int column = columns.first; column < columns.end; ++column) {
          largest = std::max(largest, cell(row, column));
          sum += cell(row, column);
        }
      }
      return op.kind == Pool::Kind::max ? largest : sum / T(rows.count() * columns.count());
    });
  }

  void operator()(const Moments&) const {
    const Shape& shape = in[0].shape;
    for (int c = 0; c < shape.c; ++c) {
      const auto mean_of = [&](auto term) {
        double sum = 0;
        for_each_index({shape.n, 1, shape.h, shape.w},
                       [&](int n, int, int y, int x) { sum += term(in[0](n, c, y, x)); });
        return sum / shape.pixels();
      };
      const double mean = mean_of([](double x) { return x; });
      out(0, c, 0, 0) = T(mean);
      out(0, shape.c + c, 0, 0) = T(mean_of([&](double x) { return (x - mean) * (x - mean); }));
    }
  }

  void operator()(const BatchNorm& op) const {
    fill([&](int n, int c, int y, int x) {
      return activate(op.activation, this->before_activation(op, n, c, y, x));
    });
  }

  void operator()(const FoldBatchNorm& op) const {
    for (int f = 0; f < out.shape.n; ++f) {
      const T gain = of_channel(FoldBatchNorm::scale, f) /
                     std::sqrt(of_channel(FoldBatchNorm::variance, f) + op.epsilon);
      for_each_index({1, out.shape.c, out.shape.h, out.shape.w}, [&](int, int c, int y, int x) {
        out(f, c, y, x) = gain * in[FoldBatchNorm::weights](f, c, y, x);
      });
    }
  }

  void operator()(const Binarize&) const {
    std::vector<T> magnitudes(out.shape.n);
    for_each_index(out.shape, [&](int f, int c, int y, int x) {
      magnitudes[f] += std::abs(in[0](f, c, y, x));
    });
    fill([&](int f, int c, int y, int x) {
      return activate(Activation::sign, in[0](f, c, y, x)) * magnitudes[f] /
             T(out.shape.sample_size());
    });
  }

  void operator()(const Activate& op) const {
    fill([&](int n, int c, int y, int x) { return activate(op.activation, in[0](n, c, y, x)); });
  }

  void operator()(const Affine& op) const {
    fill([&](int n, int c, int y, int x) { return op.scale * in[0](n, c, y, x) + op.offset; });
  }

  void operator()(const Power& op) const {
    fill([&](int n, int c, int y, int x) { return std::pow(in[0](n, c, y, x), T{op.exponent}); });
  }

  void operator()(const Detach&) const { place(in[0], {}); }

  Noise noise(int seed, int salt) const {
    return {static_cast<float>(of_channel(seed, 0)), static_cast<float>(of_channel(seed, 1)), salt};
  }

  void operator()(const Dropout& op) const {
    const Noise draws = noise(Dropout::seed, op.salt);
    fill([&](int n, int c, int y, int x) {
      const int index = ((n * out.shape.h + y) * out.shape.w + x) * out.shape.c + c;
      return draws.draw(index) < op.probability ? 0 : in[0](n, c, y, x) / (1 - T{op.probability});
    });
  }

  void operator()(const RandomCrop& op) const {
    const Noise draws = noise(RandomCrop::seed, op.salt);
    const int top = draws.draw_up_to(0, in[0].shape.h - out.shape.h);
    const int left = draws.draw_up_to(1, in[0].shape.w - out.shape.w);
    const bool mirrors = op.flips && draws.draw(2) < 0.5F;
    fill([&](int n, int c, int y, int x) {
      return in[0](n, c, top + y, left + (mirrors ? out.shape.w - 1 - x : x));
    });
  }

  void operator()(const Sum&) const {
    const Shape& to = out.shape;
    std::vector<double> sums(to.size());
    const TensorView<double> sum{Layout::planar(to), sums.data()};
    for_each_index(in[0].shape, [&](int n, int c, int y, int x) {
      sum(n % to.n, c % to.c, y % to.h, x % to.w) += in[0](n, c, y, x);
    });
    fill([&](int n, int c, int y, int x) { return T(sum(n, c, y, x)); });
  }

  void operator()(const Arithmetic& op) const {
    const Shape& repeated = in[1].shape;
    fill([&](int n, int c, int y, int x) {
      const T a = in[0](n, c, y, x);
      const T b = in[1](n % repeated.n, c % repeated.c, y % repeated.h, x % repeated.w);
      return op.kind == Arithmetic::Kind::add ? a + b : a * b;
    });
  }

  T largest_channel(int n, int y, int x, int first, int end) const {
    T largest = in[0](n, first, y, x);
    for (int c = first; c < end; ++c) largest = std::max(largest, in[0](n, c, y, x));
    return largest;
  }

  /// Sets a pixel's channels in [first, end) to share(x) / (epsilon + the sum of their shares).
  template <class Share>
  void normalize(int n, int y, int x, int first, int end, T epsilon, Share share) const {
    T sum = epsilon;
    for (int c = first; c < end; ++c) sum += out(n, c, y, x) = share(in[0](n, c, y, x));
    for (int c = first; c < end; ++c) out(n, c, y, x) /= sum;
  }

  void operator()(const Softmax& op) const {
    for_each_pixel([&](int n, int y, int x) {
      int first = 0;
      for (const int length : op.run_lengths) {
        const T largest = largest_channel(n, y, x, first, first + length);
        normalize(n, y, x, first, first + length, 0,
                  [&](T value) { return std::exp((value - largest) / op.temperature); });
        first += length;
      }
    });
  }

  void operator()(const Attention& op) const {
    const Shape& shape = in[0].shape;
    const int values = op.value_channels(shape);
    const int pixels = op.area_pixels(shape);
    std::vector<T> shares(pixels);
    for_each_index({shape.n, op.heads, shape.h, shape.w}, [&](int n, int head, int y, int x) {
      const int query = head * (shape.c / op.heads);
      const int first = (y * shape.w + x) / pixels * pixels;
      const auto other = [&](int i, int c) {
        return in[0](n, query + op.key_channels + c, (first + i) / shape.w, (first + i) % shape.w);
      };
      for (int i = 0; i < pixels; ++i) {
        shares[i] = 0;
        for (int c = 0; c < op.key_channels; ++c) {
          shares[i] += in[0](n, query + c, y, x) * other(i, c);
        }
      }
      const T largest = std::ranges::max(shares);
      T total = 0;
      for (T& share : shares) total += share = std::exp((share - largest) / op.temperature());
      for (int c = 0; c < values; ++c) {
        T sum = 0;
        for (int i = 0; i < pixels; ++i) sum += shares[i] * other(i, op.key_channels + c);
        out(n, head * values + c, y, x) = sum / total;
      }
    });
  }

  void operator()(const NormalizeChannels& op) const {
    using enum NormalizeChannels::Kind;
    for_each_pixel([&](int n, int y, int x) {
      // Large exponentials overflow, so shift them all, and the epsilon with them if it is
      // absolute.
      const T largest = largest_channel(n, y, x, 0, out.shape.c);
      const T epsilon = op.kind == exp ? op.epsilon * std::exp(-largest) : op.epsilon;
      normalize(n, y, x, 0, out.shape.c, epsilon, [&](T value) {
        return op.kind == clamp ? std::max<T>(value, op.floor) : std::exp(value - largest);
      });
    });
  }

  template <class View>
  static auto& on(const Lattice& lattice, const View& tensor, int n, int c, int y, int x) {
    return tensor(lattice.first_sample + n, lattice.first_channel + c,
                  lattice.first_row + y * lattice.step, lattice.first_column + x * lattice.step);
  }

  void place(const TensorView<const T>& part, const Lattice& lattice) const {
    for_each_index(part.shape, [&](int n, int c, int y, int x) {
      on(lattice, out, n, c, y, x) = part(n, c, y, x);
    });
  }

  void operator()(const Concat& op) const {
    std::vector<Shape> shapes;
    for (const auto& part : in) shapes.push_back(part.shape);
    const std::vector<Lattice> places = op.places(shapes);
    for (std::size_t part = 0; part < in.size(); ++part) place(in[part], places[part]);
  }

  void operator()(const Slice& op) const {
    fill([&](int n, int c, int y, int x) { return on(op.lattice, in[0], n, c, y, x); });
  }

  void operator()(const Pad& op) const {
    fill([&](int, int, int, int) { return op.fill; });
    place(in[0], op.lattice);
  }

  void operator()(const Upsample& op) const {
    fill([&](int n, int c, int y, int x) { return in[0](n, c, y / op.factor, x / op.factor); });
  }

  void operator()(const Permute& op) const {
    int position = 0;
    fill([&](int, int, int, int) { return in[0].data[in[0].offset_of(op.source(position++))]; });
  }
};

}  // namespace gloam::backends::reference::statements
