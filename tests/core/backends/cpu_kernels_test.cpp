// The cpu kernels that treat each element, pixel or window on its own.

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/backends/cpu_harness.h"
#include "core/graph/noise.h"

namespace gloam::backends::cpu {
namespace {

using namespace graph;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// As images, weights, a flat group of variables and a [connected] layer's outputs have.
constexpr Shape long_shapes[] = {{2, 7, 19, 23}, {130, 3, 3, 3}, {1, 256, 21, 1}, {3, 2500, 1, 1}};

Operand a_seed() {
  return {.shape = seed_shape, .values = {123456, 654321}};
}

TEST_P(CpuKernel, EveryActivationAndItsSlopeFromSmallToSaturatedInputs) {
  for (int activation = 0; activation < activation_count; ++activation) {
    for (const float magnitude : {1.0F, 8.0F, 200.0F}) {
      SCOPED_TRACE(fmt::format("activation {} up to {}", activation, magnitude));
      check(Activate{static_cast<Activation>(activation)},
            {{odd_shape(odd_channels(), 3), false, magnitude}}, "activate", 1e-6);
      const Shape shape = odd_shape(odd_channels(), 3);
      check(ActivateGradient{static_cast<Activation>(activation)},
            {{shape}, {shape, false, magnitude}}, "activate gradient", 1e-6);
    }
  }
}

TEST_P(CpuKernel, SlopesAtKinks) {
  const Operand kinks{.shape = {.c = 9}, .values = {-4, -2, -1, -0.0F, 0, 1, 2, 4, 6}};
  for (int activation = 0; activation < activation_count; ++activation) {
    SCOPED_TRACE(activation);
    check(ActivateGradient{static_cast<Activation>(activation)},
          {{kinks.shape, false, 0, 1}, kinks}, "activate gradient", 1e-6);
  }
}

TEST_P(CpuKernel, ArithmeticWithEveryRepetition) {
  for (int axes = 0; axes < 16; ++axes) {
    for (const Shape& a : {odd_shape(odd_channels()), Shape{2, 37, 9, 11}, Shape{2, 2100, 1, 2}}) {
      const bool adds = coin();
      const bool first_is_constant = coin();
      check(Arithmetic{adds ? Arithmetic::Kind::add : Arithmetic::Kind::multiply},
            {{a, first_is_constant}, {without_axes(a, axes), !first_is_constant && coin()}},
            adds ? "add" : "multiply", 1e-6);
    }
  }
}

TEST_P(CpuKernel, AffinePowerAndDropout) {
  for (const Shape& shape : long_shapes) {
    check(Affine{-1.5F, 0.25F}, {{shape}}, "affine", 1e-6);
    check(Dropout{0.3F, shape.c}, {{shape}, a_seed()}, "dropout", 1e-6);
    for (const float exponent : {2.0F, 1.0F, 0.5F, -0.5F, -1.0F, -0.75F}) {
      check(Power{exponent}, {{shape, false, 2, 2.1F}}, "power", 1e-6);
    }
  }
}

TEST_P(CpuKernel, AccumulateLeavesOutATermWhoseCoefficientIsZero) {
  for (const Shape& shape : long_shapes) {
    const Operand infinite{.shape = shape, .values = std::vector(shape.size(), infinity)};
    for (const float keep : {0.0F, 0.9F}) {
      for (const float gain : {0.0F, -2.0F}) {
        std::vector operands{keep == 0 ? infinite : Operand{shape},
                             gain == 0 ? infinite : Operand{shape}};
        if (coin()) operands.emplace_back();
        check(Accumulate{keep, gain}, operands, "accumulate", 1e-6);
      }
    }
  }
}

TEST_P(CpuKernel, Attention) {
  for (int i = 0; i < 16; ++i) {
    const Attention op{pick(random(), 1, 3), pick(random(), {1, 5, 32}), pick(random(), {1, 1, 4})};
    const Shape shape{pick(random(), 1, 2), op.heads * (2 * op.key_channels + odd_channels()),
                      op.areas * pick(random(), 1, 5), pick(random(), 1, 9)};
    check(op, {{shape, false, pick(random(), {1.0F, 3.0F})}}, "attention", 5e-6);
  }
}

TEST_P(CpuKernel, SoftmaxAndItsGradient) {
  for (int i = 0; i < 12; ++i) {
    const Softmax op{{odd_channels(), 1, odd_channels()}, pick(random(), {1.0F, 0.5F, 3.0F})};
    const Shape shape = odd_shape(std::reduce(op.run_lengths.begin(), op.run_lengths.end()));
    check(op, {{shape, false, pick(random(), {1.0F, 300.0F})}}, "softmax", 1e-6);
    check(SoftmaxGradient{op}, {{shape}, {shape}}, "softmax gradient", 1e-6);
  }
}

TEST_P(CpuKernel, NormalizeChannelsAndItsGradient) {
  using enum NormalizeChannels::Kind;
  for (const NormalizeChannels::Kind kind : {clamp, exp, shifted_exp}) {
    for (const float magnitude : {1.0F, 5.0F, 300.0F}) {
      const NormalizeChannels op{kind, 0.1F, 0.01F};
      const Operand x{odd_shape(odd_channels()), false, magnitude};
      check(op, {x}, "normalize channels", 1e-6);
      check(NormalizeChannelsGradient{op}, {{x.shape}, x, {x.shape, false, 0.1F}},
            "normalize channels gradient", 1e-6);
    }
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
  for (const Shape& in : {Shape{1, 37, 17, 16}, Shape{3, 8, 56, 41}}) {
    check(Pool{Pool::Kind::mean, {{.size = in.h}, {.size = in.w}}}, {{in}}, "mean pool", 2e-6);
  }
}

TEST_P(CpuKernel, PoolGradientsWithTiesAndNaNs) {
  const auto axis = [&] {
    const int size = pick(random(), {1, 2, 2, 3, 5, 13});
    return WindowAxis{size, pick(random(), 1, 3), size < 5 ? pick(random(), {1, 1, 2}) : 1,
                      pick(random(), 0, size - 1), pick(random(), 0, size - 1)};
  };
  for (int i = 0; i < 30; ++i) {
    const Window window{axis(), axis()};
    const Shape shape{pick(random(), 1, 2), odd_channels(), window.y.reach() + pick(random(), 0, 4),
                      window.x.reach() + pick(random(), 0, 6)};
    Operand in{shape};
    for (int cell = 0; i % 2 == 0 && cell < shape.size(); ++cell) {
      in.values.push_back(
          pick(random(), {0.0F, 1.0F, 2.0F, -infinity, std::numeric_limits<float>::quiet_NaN()}));
    }
    const test::Exact taps = check(ArgMax{window}, {in}, "arg max", 0);
    const Operand taken{.shape = taps.shape, .values = {taps.values.begin(), taps.values.end()}};
    check(PoolGradient{{Pool::Kind::max, window}, shape}, {{taps.shape}, taken}, "max pool", 1e-6);
    check(PoolGradient{{Pool::Kind::mean, window}, shape}, {{taps.shape}}, "mean pool", 1e-6);
  }
}

TEST_P(CpuKernel, RandomCrops) {
  for (int salt = 0; salt < 12; ++salt) {
    const Shape in = odd_shape(odd_channels(), 4);
    const Shape out{in.n, in.c, in.h - pick(random(), 0, 3), in.w - pick(random(), 0, 3)};
    check(RandomCrop{out, salt % 4 != 0, salt}, {{in}, a_seed()}, "random crop", 0);
  }
}

TEST_P(CpuKernel, MovesAreExact) {
  for (int i = 0; i < 15; ++i) {
    const Shape small = odd_shape(odd_channels());
    const Lattice lattice{pick(random(), 0, 3), pick(random(), 1, 3), pick(random(), 0, 2),
                          pick(random(), 0, 2), pick(random(), 0, 1)};
    const Shape large{small.n + 1, small.c + 4, small.h * lattice.step + 2,
                      small.w * lattice.step + 3};
    check(Slice{small, lattice}, {{large, coin()}}, "copy", 0);
    check(Pad{large, lattice, -1}, {{small}}, "pad", 0);
    check(Upsample{pick(random(), 2, 3)}, {{small}}, "upsample", 0);
    check(Permute{{small.n, small.c, small.h, small.w},
                  {0, 3, 1, 2},
                  {small.n, small.w, small.c, small.h}},
          {{small}}, "permute", 0);
  }
}

}  // namespace
}  // namespace gloam::backends::cpu
