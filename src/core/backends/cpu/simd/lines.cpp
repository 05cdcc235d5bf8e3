#include "core/backends/cpu/simd/lines.h"

#include <bit>
#include <cstring>

#include "core/backends/cpu/simd/enabled_targets.h"
#include "core/base/tensor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/simd/lines.cpp"
#include <hwy/foreach_target.h>

#include "core/backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {

void run_mix_across(const std::uint8_t* line, const Columns& columns, MixedLine& mixed) {
  static_assert(std::endian::native == std::endian::little);
  using Words = hn::RebindToSigned<Full>;
  const std::array places = columns.places;
  // Gather instructions take twice as long as these loads on Zen 5.
  alignas(64) PerColumn<std::int32_t> befores;
  alignas(64) PerColumn<std::int32_t> afters;
  const int count = round_up(columns.count, lanes_of<Full>);
  for (int x = 0; x < count; ++x) {
    std::memcpy(&befores[x], line + columns.before[x], sizeof(std::int32_t));
    std::memcpy(&afters[x], line + columns.after[x], sizeof(std::int32_t));
  }
  for (int x = 0; x < count; x += lanes_of<Full>) {
    const auto before = hn::Load(Words{}, &befores[x]);
    const auto after = hn::Load(Words{}, &afters[x]);
    const Vector weight = hn::Load(Full{}, columns.weights.data() + x);
    GLOAM_UNROLL for (int c = 0; c < 3; ++c) {
      const auto colour = [&](hn::Vec<Words> pixels) GLOAM_LAMBDA {
        return hn::ConvertTo(
            Full{}, hn::And(hn::ShiftRightSame(pixels, 8 * places[c]), hn::Set(Words{}, 255)));
      };
      const Vector left = colour(before);
      hn::Store(hn::MulAdd(weight, colour(after) - left, left), Full{}, &mixed.colours[c][x]);
    }
  }
}

void run_mix_down(const MixedLine& top, const MixedLine& bottom, float weight,
                  const PixelValues& values, int count, float* pixels) {
  constexpr int lanes = lanes_of<Full>;
  const auto store = [&](int x, float* to) GLOAM_LAMBDA {
    const auto colour = [&](int c) GLOAM_LAMBDA {
      const Vector above = hn::Load(Full{}, &top.colours[c][x]);
      const Vector below = hn::Load(Full{}, &bottom.colours[c][x]);
      return hn::MulAdd(hn::MulAdd(all(weight), below - above, above), all(values.gains[c]),
                        all(values.offsets[c]));
    };
    hn::StoreInterleaved3(colour(0), colour(1), colour(2), Full{}, to);
  };
  int x = 0;
  for (; x + lanes <= count; x += lanes) store(x, pixels + 3 * x);
  if (x == count) return;
  float last[3 * lanes];
  store(x, last);
  std::copy_n(last, 3 * (count - x), pixels + 3 * x);
}

std::ptrdiff_t run_split_colours(const std::uint8_t* pixels, std::ptrdiff_t count, float* planes) {
  using Bytes = hn::Rebind<std::uint8_t, Full>;
  std::ptrdiff_t x = 0;
  for (; x + lanes_of<Full> <= count; x += lanes_of<Full>) {
    hn::Vec<Bytes> colours[3];
    hn::LoadInterleaved3(Bytes{}, pixels + 3 * x, colours[0], colours[1], colours[2]);
    GLOAM_UNROLL for (int c = 0; c < 3; ++c) {
      const auto words = hn::PromoteTo(hn::RebindToSigned<Full>{}, colours[c]);
      hn::StoreU(hn::ConvertTo(Full{}, words) / all(255), Full{}, planes + c * count + x);
    }
  }
  return x;
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_mix_across);
HWY_EXPORT(run_mix_down);
HWY_EXPORT(run_split_colours);

std::ptrdiff_t split_colours(const std::uint8_t* pixels, std::ptrdiff_t count, float* planes) {
  return HWY_DYNAMIC_DISPATCH(run_split_colours)(pixels, count, planes);
}

void mix_across(const std::uint8_t* line, const Columns& columns, MixedLine& mixed) {
  HWY_DYNAMIC_DISPATCH(run_mix_across)(line, columns, mixed);
}

void mix_down(const MixedLine& top, const MixedLine& bottom, float weight,
              const PixelValues& values, int count, float* pixels) {
  HWY_DYNAMIC_DISPATCH(run_mix_down)(top, bottom, weight, values, count, pixels);
}

}  // namespace gloam::backends::cpu::simd
#endif
