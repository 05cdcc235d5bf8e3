// The cpu kernels that treat each element, pixel or window on its own.

#include <fmt/core.h>

#include <algorithm>

#include "cpu_harness.h"

namespace gloam::backends::cpu {
namespace {

using namespace graph;

constexpr int activation_count = static_cast<int>(Activation::hard_mish) + 1;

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

}  // namespace
}  // namespace gloam::backends::cpu
