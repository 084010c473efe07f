// Vectors of float32 to and from the 16-bit floats, and their rounding as in base/rounding.h.
#pragma once

#include <limits>

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr hn::ScalableTag<uint32_t> kWordLanes;
constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kHalfLanes;
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kFloat16Lanes;

// To nearest even, with the last `kDropped` bits zero. A NaN stays one.
template <int kDropped>
HWY_API Vec drop_bits(Vec x) {
  const auto bits = hn::BitCast(kWordLanes, x);
  const auto odd = hn::And(hn::ShiftRight<kDropped>(bits), hn::Set(kWordLanes, 1));
  const auto raised = hn::Add(hn::Add(bits, hn::Set(kWordLanes, (1U << (kDropped - 1)) - 1)), odd);
  const Vec kept = hn::BitCast(kF32, hn::And(raised, hn::Set(kWordLanes, ~0U << kDropped)));
  return hn::IfThenElse(hn::IsNaN(x), splat(std::numeric_limits<float>::quiet_NaN()), kept);
}

HWY_API Vec round_to_fp16(Vec x) {
#if HWY_TARGET == HWY_SSSE3
  // A sum with 2^13 times the number's power of two has its last place where fp16 has.
  const Vec infinity = splat(std::numeric_limits<float>::infinity());
  const Vec size = hn::Abs(x);
  const Vec power = at_most(at_least(hn::And(size, infinity), splat(0x1p-14F)), splat(0x1p16F));
  const Vec shift = hn::Mul(power, splat(0x1p13F));
  const Vec near = hn::Sub(hn::Add(size, shift), shift);
  return hn::CopySign(hn::IfThenElse(hn::Gt(near, splat(65504)), infinity, near), x);
#else
  return hn::PromoteTo(kF32, hn::DemoteTo(kFloat16Lanes, x));
#endif
}

// Not for the baseline, where Highway's conversion loses infinities and NaNs.
HWY_API Vec load_fp16(const uint16_t* from) {
  return hn::PromoteTo(kF32,
                       hn::LoadU(kFloat16Lanes, reinterpret_cast<const hwy::float16_t*>(from)));
}

// The bf16 numbers in the two halves of each lane.
HWY_API Vec high_bf16(Vec words) {
  return hn::And(words, hn::BitCast(kF32, hn::Set(kWordLanes, 0xffff0000)));
}
HWY_API Vec low_bf16(Vec words) {
  return hn::BitCast(kF32, hn::ShiftLeft<16>(hn::BitCast(kWordLanes, words)));
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
