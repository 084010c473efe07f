// Turning a vector of a panel's words into floats. Each decoder gives exactly the numbers that its
// codes stand for, but for the sign of a zero, which no sum shows.
#pragma once

#include "providers/cpu/simd/coded.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr hn::ScalableTag<uint32_t> kWordTag;
constexpr hn::ScalableTag<uint8_t> kWordBytes;
constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kHalves;
using Words = hn::Vec<hn::ScalableTag<uint32_t>>;

HWY_API Words same_words(uint32_t word) { return hn::Set(kWordTag, word); }
HWY_API Words load_words(const std::byte* from) {
  return hn::LoadU(kWordTag, reinterpret_cast<const uint32_t*>(from));
}

// Asks for `bytes` of a stream, into L1. On Zen 3 a longer lead, or one into L2, reads slower.
HWY_API void prefetch_stream(const void* from, int64_t bytes, int64_t lead = 1024) {
  RIDGELINE_UNROLL
  for (int64_t line = 0; line < bytes; line += 64) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(from) + lead + line;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the end.
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  }
}

// A word's codes, spread over bytes: plane p holds codes p, p + planes, p + 2·planes...
template <int kBits>
HWY_API Words plane_of(Words words, int plane) {
  if constexpr (kBits == 8) return words;
  const Words shifted = plane == 0 ? words : hn::ShiftRightSame(words, plane * kBits);
  return hn::And(shifted, same_words(0x0101'0101U * ((1U << kBits) - 1)));
}

// A shuffle takes the place of a shift and a mask.
HWY_API Words byte_of(Words words, int byte) {
  if (byte == 0) return hn::And(words, same_words(0xff));
  if (byte == 3) return hn::ShiftRight<24>(words);
  alignas(16) static constexpr uint32_t kPicks[2][4] = {
      {0x8080'8001, 0x8080'8005, 0x8080'8009, 0x8080'800d},
      {0x8080'8002, 0x8080'8006, 0x8080'800a, 0x8080'800e}};
  return hn::TableLookupBytesOr0(words, hn::LoadDup128(kWordTag, kPicks[byte - 1]));
}

HWY_API Vec byte_as_float(Words words, int byte) {
  return hn::ConvertTo(kF32, hn::BitCast(kI32, byte_of(words, byte)));
}

HWY_API Vec widen_float16(const std::byte* from) {
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> tag;
  const auto bits = hn::LoadU(kHalves, reinterpret_cast<const uint16_t*>(from));
  const Vec value = hn::PromoteTo(kF32, hn::BitCast(tag, bits));
  if constexpr (HWY_TARGET != HWY_SSSE3) return value;
  // Highway's emulation takes the greatest exponent for a number's.
  const Vec special = hn::Or(value, hn::BitCast(kF32, same_words(0x7f80'0000)));
  return hn::IfThenElse(hn::Ge(hn::Abs(value), splat(65536)), special, value);
}

HWY_API Vec widen_bfloat16(const std::byte* from) {
  const auto bits = hn::LoadU(kHalves, reinterpret_cast<const uint16_t*>(from));
  return hn::BitCast(kF32, hn::ShiftLeft<16>(hn::PromoteTo(kWordTag, bits)));
}

// A decoder has kCodes to a word of kBytes. For a block, offset() makes of a vector's zero points
// and scales what value() needs. For a word, split() does what all its codes have in common.

// Signed codes are made unsigned by flipping their top bits, and the zero point moves with them.
template <int kBits, bool kSigned, bool kFused>
struct IntegerWords {
  static constexpr int kCodes = 32 / kBits;
  static constexpr int kBytes = 4;
  static constexpr int kPlanes = 8 / kBits;
  struct Split {
    Words planes[kPlanes];
  };

  HWY_INLINE Vec offset(Vec zero_point, Vec scale) const {
    if (kSigned) zero_point = hn::Add(zero_point, splat(1 << (kBits - 1)));
    return kFused ? hn::Neg(hn::Mul(zero_point, scale)) : zero_point;
  }
  HWY_INLINE Split split(const std::byte* from) const {
    constexpr uint32_t kSigns = 0xffff'ffffU / ((1U << kBits) - 1) << (kBits - 1);
    const Words words = kSigned ? hn::Xor(load_words(from), same_words(kSigns)) : load_words(from);
    Split result;
    RIDGELINE_UNROLL
    for (int plane = 0; plane < kPlanes; ++plane)
      result.planes[plane] = plane_of<kBits>(words, plane);
    return result;
  }
  HWY_INLINE Vec value(const Split& word, int code, Vec scale, Vec offset) const {
    const Vec x = byte_as_float(word.planes[code % kPlanes], code / kPlanes);
    return kFused ? hn::MulAdd(x, scale, offset) : hn::Mul(hn::Sub(x, offset), scale);
  }
};

// A table gives each E2M1 code as the byte 2·value + 12.
struct Fp4Words {
  static constexpr int kCodes = 8;
  static constexpr int kBytes = 4;
  struct Split {
    Words planes[2];
  };

  static HWY_INLINE Vec offset(Vec zero_point, Vec /*scale*/) { return zero_point; }
  static HWY_INLINE Split split(const std::byte* from) {
    alignas(16) static constexpr uint8_t kTable[16] = {12, 13, 14, 15, 16, 18, 20, 24,
                                                       12, 11, 10, 9,  8,  6,  4,  0};
    const Words table = hn::BitCast(kWordTag, hn::LoadDup128(kWordBytes, kTable));
    return {{hn::TableLookupBytes(table, plane_of<4>(load_words(from), 0)),
             hn::TableLookupBytes(table, plane_of<4>(load_words(from), 1))}};
  }
  static HWY_INLINE Vec value(const Split& word, int code, Vec scale, Vec /*offset*/) {
    const Vec x = byte_as_float(word.planes[code % 2], code / 2);
    return hn::Mul(hn::MulAdd(x, splat(0.5F), splat(-6)), scale);
  }
};

// A code's fields are moved into a float's. For a subnormal that gives 2^-bias·(1 + fraction), and
// twice that less the least normal number is its value; for a normal one that would be more.
struct Fp8Words {
  static constexpr int kCodes = 4;
  static constexpr int kBytes = 4;
  using Split = Words;

  int fraction_bits;
  uint32_t bias;
  uint32_t special_mask;  // A code with `special` in these bits is infinite or NaN,
  uint32_t special;
  uint32_t special_bits;  // which these bits make of the float.

  static HWY_INLINE Vec offset(Vec zero_point, Vec /*scale*/) { return zero_point; }
  static HWY_INLINE Split split(const std::byte* from) { return load_words(from); }
  HWY_INLINE Vec value(Words word, int code, Vec scale, Vec /*offset*/) const {
    const Words top = hn::ShiftLeftSame(word, 24 - 8 * code);
    const Words fields =
        hn::ShiftRightSame(hn::And(top, same_words(0x7f00'0000)), fraction_bits + 1);
    const Vec normal = hn::BitCast(kF32, hn::Add(fields, same_words((127 - bias) << 23)));
    const Vec least = hn::BitCast(kF32, same_words((128 - bias) << 23));
    const Vec magnitude = hn::Min(normal, hn::MulSub(normal, splat(2), least));
    const auto is_special =
        hn::Eq(hn::And(top, same_words(special_mask << 24)), same_words(special << 24));
    const Words rest = hn::Or(hn::And(top, same_words(0x8000'0000)),
                              hn::IfThenElseZero(is_special, same_words(special_bits)));
    return hn::Mul(hn::Or(magnitude, hn::BitCast(kF32, rest)), scale);
  }
};

template <bool kBrain>
struct HalfWords {
  static constexpr int kCodes = 1;
  static constexpr int kBytes = 2;
  using Split = Vec;

  static HWY_INLINE Vec offset(Vec zero_point, Vec /*scale*/) { return zero_point; }
  static HWY_INLINE Split split(const std::byte* from) {
    return kBrain ? widen_bfloat16(from) : widen_float16(from);
  }
  static HWY_INLINE Vec value(Vec word, int /*code*/, Vec /*scale*/, Vec /*offset*/) {
    return word;
  }
};

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
