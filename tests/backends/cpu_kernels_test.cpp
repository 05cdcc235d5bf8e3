// Every cpu kernel against the reference in double precision, on every SIMD target of this machine.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/backend.h"
#include "backends/cpu/simd/target.h"
#include "support/tensors.h"

namespace gloam::backends::cpu {
namespace {

using namespace graph;
using test::pick;
using test::Random;

constexpr float poison = std::numeric_limits<float>::quiet_NaN();
constexpr int activation_count = static_cast<int>(Activation::hard_mish) + 1;

/// A tensor with NaNs between its pixels, so that a stray read spoils the result and a stray write
/// shows. Nothing lies before or after it, so that AddressSanitizer sees the rest.
class Guarded {
 public:
  explicit Guarded(const Layout& layout)
      : layout_(layout),
        values_(layout.offset_of(static_cast<int>(layout.shape.size()) - 1) + 1, poison) {}

  View view() { return {layout_, values_.data()}; }

  bool gaps_are_intact() const {
    const auto gaps = std::ssize(values_) - layout_.shape.size();
    return std::ranges::count_if(values_, [](float value) { return std::isnan(value); }) == gaps;
  }

 private:
  Layout layout_;
  std::vector<float> values_;
};

struct Operand {
  Shape shape;
  bool is_constant = false;
  float magnitude = 1;
};

class CpuKernel : public testing::TestWithParam<simd::Target> {
 protected:
  /// Runs the op on random values, with random pixel strides and threads.
  void check(const Op& op, const std::vector<Operand>& operands, std::string_view kernel_name,
             double tolerance, std::optional<Algorithm> algorithm = {}) {
    std::vector<Guarded> tensors;
    std::vector<test::Exact> exact;
    std::vector<ConstView> planned;
    std::vector<ConstView> launched;
    for (const auto& [shape, is_constant, magnitude] : operands) {
      const View view =
          tensors.emplace_back(is_constant ? Layout::planar(shape) : strided(shape)).view();
      const std::vector<float> values =
          test::random_values(random_, shape.size(), -magnitude, magnitude);
      for (int i = 0; i < std::ssize(values); ++i) view.data[view.offset_of(i)] = values[i];
      exact.push_back(test::Exact::of(view));
      launched.push_back(view);
      planned.push_back({view, is_constant ? view.data : nullptr});
    }
    const test::Exact expected = evaluate_exactly(op, exact);
    Guarded output(strided(expected.shape));

    ThreadPool pool(pick(random_, {1, 2, 3, 7}));
    const auto kernel =
        make_backend(algorithm)->compile(op, {planned, output.view(), pool.threads()});
    ASSERT_THAT(kernel->name(), testing::StartsWith(std::string(kernel_name)));
    for (int i = 0; i < std::ssize(launched); ++i) {
      if (kernel->has_packed(i)) launched[i].data = nullptr;
    }
    std::vector<float> scratch(kernel->scratch_floats() * pool.threads(), poison);
    kernel->run({launched, output.view(), pool, scratch.data(), kernel->scratch_floats()});

    EXPECT_TRUE(is_close(test::Exact::of(output.view()), expected, tolerance));
    EXPECT_TRUE(output.gaps_are_intact());
  }

  void check_convolution(Convolution op, const Shape& in, int filters, Algorithm algorithm) {
    const Shape weights{filters, in.c / op.groups, op.window.y.size, op.window.x.size};
    std::vector<Operand> operands{
        {in},
        {weights, true, 2 / std::sqrt(static_cast<float>(weights.sample_size()))},
        {{.c = filters}, true}};
    op.activation = smooth_activation();
    if (pick(random_, 0, 1) == 1) {
      operands.push_back({{in.n, filters, op.window.y.output(in.h), op.window.x.output(in.w)}});
      op.final_activation = smooth_activation();
    }
    SCOPED_TRACE(fmt::format("case {}: {} x {} to {} filters of {}x{} in {} groups", ++cases_, in.n,
                             to_string(in), filters, weights.w, weights.h, op.groups));
    constexpr std::string_view names[] = {"direct", "depthwise", "winograd F(2x2)",
                                          "winograd F(4x4)"};
    check(op, operands, names[static_cast<int>(algorithm)],
          algorithm == Algorithm::winograd4 ? 3e-5 : 5e-6, algorithm);
  }

  Activation smooth_activation() {
    using enum Activation;
    return pick(random_, {linear, linear, leaky, leaky, relu, relie, mish, logistic});
  }

  int odd_channels() { return pick(random_, {1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 24, 33, 48, 67}); }

  Shape odd_shape(int channels, int least_side = 1) {
    return {pick(random_, 1, 2), channels, least_side + pick(random_, 0, 9),
            least_side + pick(random_, 0, 20)};
  }

  WindowAxis odd_axis(int size) {
    return {size, pick(random_, {1, 1, 2, 3}), pick(random_, {1, 1, 1, 2}), pick(random_, 0, size),
            pick(random_, 0, size)};
  }

  Layout strided(const Shape& shape) {
    return Layout::channels_last(shape, shape.c + pick(random_, {0, 0, 1, 19}));
  }

  Random& random() { return random_; }

 private:
  simd::ForcedTarget forced_{GetParam()};
  Random random_{20};
  int cases_ = 0;
};

TEST_P(CpuKernel, RunsOnTheForcedTarget) {
  EXPECT_EQ(make_backend()->name(), fmt::format("cpu ({})", GetParam().name));
}

TEST_P(CpuKernel, DirectConvolutionOfAnyGeometry) {
  for (int i = 0; i < 80; ++i) {
    const Window window{odd_axis(pick(random(), {1, 2, 3, 5})),
                        odd_axis(pick(random(), {1, 2, 3, 5}))};
    const int groups = pick(random(), {1, 1, 2, 3});
    const Shape in =
        odd_shape(groups * pick(random(), 1, 9), std::max(window.y.reach(), window.x.reach()));
    check_convolution({window, groups}, in, groups * odd_channels(), Algorithm::direct);
  }
}

TEST_P(CpuKernel, PointwiseConvolutionWithEveryWidthOfPanel) {
  for (int filters = 1; filters <= 132; filters += filters < 20 ? 1 : 7) {
    check_convolution({}, odd_shape(odd_channels()), filters, Algorithm::direct);
  }
}

TEST_P(CpuKernel, DirectConvolutionThatLeavesOutItsLastWindows) {
  const WindowAxis cropped{.size = 3, .dilation = 2, .pad_before = 4, .pad_after = -2};
  check_convolution({{cropped, cropped}}, {2, 5, 9, 8}, 7, Algorithm::direct);
}

TEST_P(CpuKernel, ConvolutionsWhoseWeightsExceedTheCache) {
  const WindowAxis same{.size = 3, .pad_before = 1, .pad_after = 1};
  for (const Algorithm algorithm :
       {Algorithm::direct, Algorithm::winograd2, Algorithm::winograd4}) {
    check_convolution({{same, same}}, {1, 1100, 5, 3}, 70, algorithm);
  }
}

TEST_P(CpuKernel, ConvolutionsWhoseInputExceedsTheCache) {
  const WindowAxis same{.size = 3, .pad_before = 1, .pad_after = 1};
  for (const Algorithm algorithm : {Algorithm::direct, Algorithm::winograd4}) {
    check_convolution({{same, same}}, {1, 9, 150, 131}, 2, algorithm);
  }
}

TEST_P(CpuKernel, DepthwiseConvolution) {
  for (int i = 0; i < 100; ++i) {
    const int size = pick(random(), {3, 3, 5, 5, 1, 2, 7});
    const Window window{odd_axis(pick(random(), {size, size, 3})), odd_axis(size)};
    const int channels = odd_channels();
    const Shape in = odd_shape(channels, std::max(window.y.reach(), window.x.reach()));
    check_convolution({window, channels}, in, channels, Algorithm::depthwise);
  }
}

TEST_P(CpuKernel, WinogradConvolution) {
  for (int i = 0; i < 60; ++i) {
    const WindowAxis axis{
        .size = 3, .pad_before = pick(random(), 0, 2), .pad_after = pick(random(), 0, 2)};
    const Shape in = odd_shape(odd_channels(), std::max(3 - axis.pad_before - axis.pad_after, 1));
    check_convolution({{axis, axis}}, in, odd_channels(),
                      i % 2 == 0 ? Algorithm::winograd2 : Algorithm::winograd4);
  }
}

TEST_P(CpuKernel, EveryActivationFromSmallToSaturatedInputs) {
  for (int activation = 0; activation < activation_count; ++activation) {
    for (const float magnitude : {1.0F, 8.0F, 200.0F}) {
      SCOPED_TRACE(fmt::format("activation {} up to {}", activation, magnitude));
      check(Activate{static_cast<Activation>(activation)},
            {{odd_shape(odd_channels(), 3), false, magnitude}}, "activate", 1e-6);
    }
  }
}

TEST_P(CpuKernel, ArithmeticWithRepeatedOperands) {
  for (int i = 0; i < 20; ++i) {
    const Shape a = odd_shape(odd_channels());
    const auto b = pick<Operand>(random(), {{a}, {{a.n, a.c}}, {{.c = a.c}, true}});
    const bool adds = i % 2 == 0;
    check(Arithmetic{adds ? Arithmetic::Kind::add : Arithmetic::Kind::multiply}, {{a}, b},
          adds ? "add" : "multiply", 1e-6);
  }
}

TEST_P(CpuKernel, Pools) {
  for (int i = 0; i < 60; ++i) {
    const auto axis = [&] {
      const int size = pick(random(), {1, 2, 3, 5, 9});
      return WindowAxis{size, pick(random(), 1, 3), 1, pick(random(), 0, size - 1),
                        pick(random(), 0, size - 1)};
    };
    const Window window{axis(), axis()};
    const Shape in = odd_shape(odd_channels(), std::max(window.y.size, window.x.size));
    check(Pool{Pool::Kind::max, window}, {{in}}, "max pool", 0);
    check(Pool{Pool::Kind::mean, window}, {{in}}, "mean pool", 1e-6);
  }
  check(Pool{Pool::Kind::max, {.x = {.size = 3, .dilation = 7, .pad_after = 4}}}, {{{2, 1, 1, 17}}},
        "max pool", 0);
}

TEST_P(CpuKernel, MovesAreExact) {
  for (int i = 0; i < 15; ++i) {
    const Shape small = odd_shape(odd_channels());
    const Lattice lattice{pick(random(), 0, 3), pick(random(), 1, 3), pick(random(), 0, 2),
                          pick(random(), 0, 2), pick(random(), 0, 1)};
    const Shape large{small.n + 1, small.c + 4, small.h * lattice.step + 2,
                      small.w * lattice.step + 3};
    check(Slice{small, lattice}, {{large}}, "copy", 0);
    check(Pad{large, lattice, -1}, {{small}}, "pad", 0);
    check(Upsample{pick(random(), 2, 3)}, {{small}}, "upsample", 0);
    check(Permute{{small.n, small.c, small.h, small.w},
                  {0, 3, 1, 2},
                  {small.n, small.w, small.c, small.h}},
          {{small}}, "permute", 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuKernel, testing::ValuesIn(simd::available_targets()),
                         [](const auto& target) {
                           std::string name(target.param.name);
                           std::erase(name, '-');
                           return name;
                         });

}  // namespace
}  // namespace gloam::backends::cpu
