#include "backends/reference/evaluate.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "backends/reference/activation.h"

namespace gloam::backends::reference {
namespace {

using namespace graph;

/// One overload for each op, so that the compiler names any that is missing.
template <class T>
struct Evaluator {
  std::span<const TensorView<const T>> in;
  TensorView<T> out;

  /// Sets each element of the output to `value(n, c, y, x)`.
  template <class Function>
  void fill(Function value) const {
    for_each_index(out.shape,
                   [&](int n, int c, int y, int x) { out(n, c, y, x) = value(n, c, y, x); });
  }

  /// Calls `visit(n, y, x)` for each pixel of the output.
  template <class Visit>
  void for_each_pixel(Visit visit) const {
    for_each_index({out.shape.n, 1, out.shape.h, out.shape.w},
                   [&](int n, int, int y, int x) { visit(n, y, x); });
  }

  T of_channel(int input, int c) const { return in[input](0, c, 0, 0); }

  void operator()(const Input&) const { throw std::logic_error("an input is not computed"); }
  void operator()(const Parameter&) const { throw std::logic_error("a parameter is not computed"); }

  void operator()(const Constant& op) const {
    std::size_t position = 0;
    fill([&](int, int, int, int) { return op.pattern[position++ % op.pattern.size()]; });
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
        for (int x = 0; x < width; ++x) {
          T value = activate(op.activation, sums[x] + of_channel(Convolution::bias, f));
          if (in.size() > Convolution::residual) value += in[Convolution::residual](n, f, y, x);
          out(n, f, y, x) = activate(op.final_activation, value);
        }
      }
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

  void operator()(const BatchNorm& op) const {
    fill([&](int n, int c, int y, int x) {
      const T centred = in[BatchNorm::x](n, c, y, x) - of_channel(BatchNorm::mean, c);
      const T deviation = std::sqrt(of_channel(BatchNorm::variance, c) + op.epsilon);
      return of_channel(BatchNorm::scale, c) * centred / deviation +
             of_channel(BatchNorm::shift, c);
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

  void operator()(const Concat&) const {
    int first = 0;
    for (const auto& part : in) {
      for_each_index(part.shape, [&](int n, int c, int y, int x) {
        out(n, first + c, y, x) = part(n, c, y, x);
      });
      first += part.shape.c;
    }
  }

  void operator()(const Slice& op) const {
    const Lattice& from = op.lattice;
    fill([&](int n, int c, int y, int x) {
      return in[0](n, from.first_channel + c, y * from.step, x * from.step);
    });
  }

  void operator()(const Pad& op) const {
    fill([&](int, int, int, int) { return op.fill; });
    const Lattice& to = op.lattice;
    for_each_index(in[0].shape, [&](int n, int c, int y, int x) {
      out(n, to.first_channel + c, op.margin + y * to.step, op.margin + x * to.step) =
          in[0](n, c, y, x);
    });
  }

  void operator()(const Upsample& op) const {
    fill([&](int n, int c, int y, int x) { return in[0](n, c, y / op.factor, x / op.factor); });
  }

  void operator()(const Permute& op) const {
    int position = 0;
    fill([&](int, int, int, int) { return in[0].data[in[0].offset_of(op.source(position++))]; });
  }
};

}  // namespace

template <class T>
void evaluate(const Op& op, std::span<const TensorView<const T>> inputs,
              const TensorView<T>& output) {
  std::visit(Evaluator<T>{inputs, output}, op);
}

template void evaluate(const Op&, std::span<const TensorView<const float>>,
                       const TensorView<float>&);
template void evaluate(const Op&, std::span<const TensorView<const double>>,
                       const TensorView<double>&);

}  // namespace gloam::backends::reference
