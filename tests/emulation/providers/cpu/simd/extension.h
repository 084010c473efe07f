// Stands in for the header of the same path in src/: each instruction as the processor manuals
// define it, in plain AVX2. The routines keep their own register tiles, on vectors of 8 lanes.
#pragma once

#include <limits>
#include <string_view>

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kVectorRegisters =
    std::string_view(HWY_STR(RIDGELINE_ISA)).starts_with("avx512") ? 32 : 16;

HWY_API void dot_bytes_into(Ints& sum, Ints a, Ints b) {
  for (int shift = 0; shift < 32; shift += 8) {
    const Ints left = hn::And(hn::ShiftRightSame(a, shift), hn::Set(kI32, 0xff));
    const Ints right = hn::ShiftRight<24>(hn::ShiftLeftSame(b, 24 - shift));
    sum = hn::Add(sum, hn::Mul(left, right));
  }
}

HWY_API Vec without_subnormals(Vec x) {
  const Mask tiny = hn::Lt(hn::Abs(x), splat(std::numeric_limits<float>::min()));
  return hn::IfThenElse(tiny, hn::And(x, splat(-0.0F)), x);
}

HWY_API void dot_bf16_into(Vec& sum, Ints a, Ints b) {
  const auto high = [](Ints pairs) HWY_ATTR {
    return without_subnormals(hn::BitCast(kF32, hn::And(pairs, hn::Set(kI32, -0x10000))));
  };
  sum = without_subnormals(hn::MulAdd(high(a), high(b), without_subnormals(sum)));
  sum = without_subnormals(hn::MulAdd(high(hn::ShiftLeft<16>(a)), high(hn::ShiftLeft<16>(b)), sum));
}

HWY_API Ints to_bf16(Vec first, Vec second) {
  uint32_t wide[2 * kLanes];
  uint16_t narrow[2 * kLanes];
  std::memcpy(wide, &first, sizeof(first));
  std::memcpy(wide + kLanes, &second, sizeof(second));
  for (int i = 0; i < 2 * kLanes; ++i) {
    const uint32_t magnitude = wide[i] & 0x7fffffff;
    uint32_t rounded = wide[i] + 0x7fff + (wide[i] >> 16 & 1);
    if (magnitude < 0x00800000) rounded = wide[i] & 0x80000000;
    if (magnitude > 0x7f800000) rounded = wide[i] | 0x00400000;
    narrow[i] = static_cast<uint16_t>(rounded >> 16);
  }
  Ints both;
  std::memcpy(&both.raw, narrow, sizeof(both));
  return both;
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
