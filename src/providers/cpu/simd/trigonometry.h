// Sine, cosine and arctangent, by the rules of math.h.
#pragma once

#include <cmath>

#include "providers/cpu/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// π in four parts. The first three have 9 bits, so their products with a count of half turns below
// this bound are exact.
constexpr float kPiParts[] = {0x1.92p1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
constexpr float kLargestReducedAngle = 50000;

template <bool kCosine>
HWY_NOINLINE Vec with_large_angles(Vec x, Vec usual) {
  float angles[kLanes];
  float results[kLanes];
  store(x, angles);
  store(usual, results);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (std::fabs(angles[i]) <= kLargestReducedAngle) continue;
    const auto angle = static_cast<double>(angles[i]);
    results[i] = static_cast<float>(kCosine ? std::cos(angle) : std::sin(angle));
  }
  return load(results);
}

// Either is ±sin r, where r is the distance from the function's nearest zero.
template <bool kCosine>
HWY_API Vec sinusoid(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec magic = splat(0x1.8p23F);
  const Vec phase = splat(kCosine ? 0.5F : 0);
  const Vec rounded = hn::Add(hn::MulAdd(size, splat(0.318309886F), phase), magic);
  const Vec half_turns = hn::Sub(hn::Sub(rounded, magic), phase);
  Vec r = size;
  RIDGELINE_UNROLL
  for (const float part : kPiParts) r = hn::NegMulAdd(half_turns, splat(part), r);
  const Vec square = hn::Mul(r, r);
  Vec result =
      hn::MulAdd(hn::Mul(r, square),
                 polynomial(square, -1.666666e-1F, 8.3330665e-3F, -1.980944e-4F, 2.60514e-6F), r);
  result = at_least(at_most(result, splat(1)), splat(-1));
  result = hn::Xor(result, hn::BitCast(kF32, hn::ShiftLeft<31>(hn::BitCast(kI32, rounded))));
  if constexpr (!kCosine) result = hn::Xor(result, hn::Xor(x, size));
  const bool reduced = hn::AllTrue(kF32, hn::Le(size, splat(kLargestReducedAngle)));
  return HWY_LIKELY(reduced) ? result : with_large_angles<kCosine>(x, result);
}

// Beyond 1, atan x is π/2 - atan(1/x).
HWY_API Vec arctangent(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec z = hn::Div(at_most(size, splat(1)), at_least(size, splat(1)));
  const Vec square = hn::Mul(z, z);
  const Vec angle =
      hn::MulAdd(hn::Mul(z, square),
                 polynomial(square, -3.3333153e-1F, 1.9993767e-1F, -1.4211e-1F, 1.06657565e-1F,
                            -7.5516194e-2F, 4.3204095e-2F, -1.6362714e-2F, 2.919283e-3F),
                 z);
  return hn::CopySign(
      hn::IfThenElse(hn::Gt(size, splat(1)), hn::Sub(splat(1.57079633F), angle), angle), x);
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
