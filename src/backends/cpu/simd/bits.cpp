#include "backends/cpu/simd/bits.h"

#include "backends/cpu/simd/enabled_targets.h"

// Only here does the AVX-512 of Ice Lake and Zen 4 add anything: it counts bits.
#define HWY_WANT_AVX3_DL
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/bits.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gloam::backends::cpu::simd::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Full>;
using Bits = hn::Vec<Words>;

HWY_INLINE Bits difference(const Word* patch, const Word* filters, std::ptrdiff_t word) {
  return hn::Xor(hn::Set(Words{}, patch[word]),
                 hn::LoadU(Words{}, filters + word * lanes_of<Words>));
}

#if HWY_TARGET == HWY_AVX3_DL
/// For one patch and a vector of filters.
HWY_INLINE Bits count_differences(const Word* patch, const Word* filters, std::ptrdiff_t words) {
  Bits count = hn::Zero(Words{});
  for (std::ptrdiff_t first = 0; first < words; first += word_group) {
    GLOAM_UNROLL for (int i = 0; i < word_group; ++i) {
      count += hn::PopulationCount(difference(patch, filters, first + i));
    }
  }
  return count;
}
#else
/// Adds two bits to a third in every position, and returns the carries.
HWY_INLINE Bits carry_of(Bits& sum, Bits a, Bits b) {
  const Bits carry = hn::Or(hn::And(a, b), hn::And(sum, hn::Or(a, b)));
  sum = hn::Xor3(sum, a, b);
  return carry;
}

/// The set bits of each byte, which is all that most targets count cheaply.
HWY_INLINE Bits count_in_bytes(Bits bits) {
#if HWY_TARGET == HWY_SCALAR
  return hn::PopulationCount(bits);
#else
  return hn::BitCast(
      Words{}, hn::PopulationCount(hn::BitCast(hn::Repartition<std::uint8_t, Words>{}, bits)));
#endif
}

HWY_INLINE Bits sum_of_bytes(Bits bytes) {
#if HWY_TARGET == HWY_SCALAR
  return bytes;
#else
  const Bits even = hn::Set(Words{}, 0x00FF00FF);
  const Bits pairs = hn::And(bytes, even) + hn::And(hn::ShiftRight<8>(bytes), even);
  return hn::And(pairs, hn::Set(Words{}, 0xFFFF)) + hn::ShiftRight<16>(pairs);
#endif
}

/// For one patch and a vector of filters. Carry-save adders (Harley and Seal) leave only one word
/// in eight to be counted.
HWY_INLINE Bits count_differences(const Word* patch, const Word* filters, std::ptrdiff_t words) {
  constexpr int groups_that_fit_a_byte = 31;
  Bits ones = hn::Zero(Words{}), twos = ones, fours = ones, eights = ones;
  const Word* const end = patch + words;
  while (patch != end) {
    Bits bytes = hn::Zero(Words{});
    for (int group = 0; group < groups_that_fit_a_byte && patch != end; ++group) {
      const auto pair = [&](int word) GLOAM_LAMBDA {
        return carry_of(ones, difference(patch, filters, word),
                        difference(patch, filters, word + 1));
      };
      const auto quad = [&](int word) GLOAM_LAMBDA {
        const Bits first = pair(word);
        return carry_of(twos, first, pair(word + 2));
      };
      const Bits first = quad(0);
      bytes += count_in_bytes(carry_of(fours, first, quad(4)));
      patch += word_group;
      filters += word_group * lanes_of<Words>;
    }
    eights += sum_of_bytes(bytes);
  }
  return hn::ShiftLeft<3>(eights) +
         sum_of_bytes(count_in_bytes(ones) + hn::ShiftLeft<1>(count_in_bytes(twos)) +
                      hn::ShiftLeft<2>(count_in_bytes(fours)));
}
#endif

}  // namespace

void run_pack_signs(Pixels<const float> x, Extent extent, Word* words) {
  for (int pixel = 0; pixel < extent.pixels; ++pixel) {
    for (int first = 0; first < extent.channels; first += word_bits) {
      Word word = 0;
      const int channels = std::min(extent.channels - first, word_bits);
      for_each_vector(Full{}, channels, [&](auto part, int c) GLOAM_LAMBDA {
        std::uint8_t signs[8] = {};
        hn::StoreMaskBits(Full{}, part.load(x[pixel] + first + c) > all(0), signs);
        word |= static_cast<Word>(signs[0] | signs[1] << 8) << c;
      });
      *words++ = word;
    }
  }
}

void run_multiply_bits(const BitProduct& given) {
  const BitProduct product = given;  // a copy, which the stores cannot alias
  const std::ptrdiff_t words = product.patches.stride;
  for_each_vector(Full{}, product.extent.channels, [&](auto part, int filter) GLOAM_LAMBDA {
    const Vector base = hn::LoadU(Full{}, product.base + filter);
    const Vector step = hn::LoadU(Full{}, product.step + filter);
    for (int pixel = 0; pixel < product.extent.pixels; ++pixel) {
      const Bits count =
          count_differences(product.patches[pixel], product.filters + filter * words, words);
      const Vector differences =
          hn::ConvertTo(Full{}, hn::BitCast(hn::RebindToSigned<Full>{}, count));
      part.store(hn::MulAdd(differences, step, base), product.y[pixel] + filter);
    }
  });
}

}  // namespace gloam::backends::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gloam::backends::cpu::simd {

HWY_EXPORT(run_pack_signs);
HWY_EXPORT(run_multiply_bits);

void pack_signs(Pixels<const float> x, Extent extent, Word* words) {
  HWY_DYNAMIC_DISPATCH(run_pack_signs)(x, extent, words);
}

void multiply_bits(const BitProduct& product) {
  HWY_DYNAMIC_DISPATCH(run_multiply_bits)(product);
}

}  // namespace gloam::backends::cpu::simd
#endif
