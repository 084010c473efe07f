// Transcendental functions from FMAs, exact divisions and bit operations alone, so that every
// instruction set with FMA gives the same bits. Highway's own mishandle NaN and large arguments.
// The polynomials are minimax fits, rounded to float one coefficient at a time. Results below the
// smallest normal float may come out as 0.
#pragma once

#include <cmath>
#include <limits>

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {  // NOLINT(*-dcl59-cpp, google-build-namespaces, misc-anonymous-namespace-in-header)

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLog2E = 1.44269504F;

// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
constexpr float kLn2High = 0x1.62e4p-1F;
constexpr float kLn2Low = 1.42860677e-6F;

// Adding this rounds to an integer n, and leaves n + 127 in the lowest bits.
constexpr float kExponentMagic = 0x1.8p23F + 127;

// c0 + x·(c1 + x·(...))
template <class... Rest>
HWY_API Vec polynomial(Vec x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

// 2^n, from n + kExponentMagic. It is 0 at n = -127.
HWY_API Vec power_of_two(Vec magic) {
  return hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, magic)));
}

// v·2^n for a whole n within ±250. Two steps reach the results near both ends of the range.
HWY_API Vec scale_by_power(Vec v, Vec n) {
  const Vec magic = splat(kExponentMagic);
  const Vec half = hn::MulAdd(n, splat(0.5F), magic);
  const Vec rest = hn::Add(hn::Sub(n, hn::Sub(half, magic)), magic);
  return hn::Mul(hn::Mul(v, power_of_two(half)), power_of_two(rest));
}

// e^(x - n·ln 2), where that is within a factor √2 of 1.
HWY_API Vec exp_remainder(Vec x, Vec n) {
  const Vec r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return polynomial(r, 1, 9.999997e-1F, 4.9999148e-1F, 1.6667652e-1F, 4.1898202e-2F, 8.2893185e-3F);
}

// 2^f for |f| <= 1/2.
HWY_API Vec exp2_fraction(Vec f) {
  return polynomial(f, 1, 6.93147e-1F, 2.4022247e-1F, 5.5507112e-2F, 9.671296e-3F, 1.3269435e-3F);
}

// 2^x for x from -127.4 to 0.
HWY_API Vec exp2_in_range(Vec x) {
  const Vec magic = hn::Add(x, splat(kExponentMagic));
  return hn::Mul(exp2_fraction(hn::Sub(x, hn::Sub(magic, splat(kExponentMagic)))),
                 power_of_two(magic));
}

// e^x for x <= 0, or NaN. Exactly 0 from -88 down, which is what makes masked keys vanish.
HWY_API Vec exp_nonpositive(Vec x) {
  x = at_least(x, splat(-88));
  const Vec magic = hn::MulAdd(x, splat(kLog2E), splat(kExponentMagic));
  return hn::Mul(exp_remainder(x, hn::Sub(magic, splat(kExponentMagic))), power_of_two(magic));
}

HWY_API Vec exp(Vec x) {
  x = at_most(at_least(x, splat(-105)), splat(90));
  const Vec magic = splat(kExponentMagic);
  const Vec n = hn::Sub(hn::MulAdd(x, splat(kLog2E), magic), magic);
  return scale_by_power(exp_remainder(x, n), n);
}

// For a normal x > 0, ln x is exponent·ln 2 + the result, which is within ±0.35.
HWY_API Vec log_mantissa(Vec x, Vec& exponent) {
  const Ints bits = hn::BitCast(kI32, x);
  const Ints whole = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(kI32, splat(0.70710678F))));
  exponent = hn::ConvertTo(kF32, whole);
  const Vec f = hn::Sub(hn::BitCast(kF32, hn::Sub(bits, hn::ShiftLeft<23>(whole))), splat(1));
  const Vec tail =
      polynomial(f, -4.9999988e-1F, 3.3333325e-1F, -2.500161e-1F, 2.0002013e-1F, -1.660843e-1F,
                 1.4180596e-1F, -1.32475e-1F, 1.2914729e-1F, -7.62317e-2F);
  return hn::MulAdd(hn::Mul(f, f), tail, f);
}

HWY_API Vec log(Vec x) {
  Vec exponent;
  const Vec mantissa = log_mantissa(x, exponent);
  Vec result =
      hn::MulAdd(exponent, splat(kLn2High), hn::MulAdd(exponent, splat(kLn2Low), mantissa));
  result = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), result, x);
  result =
      hn::IfThenElse(hn::Lt(x, zero()), splat(std::numeric_limits<float>::quiet_NaN()), result);
  return hn::IfThenElse(hn::Eq(x, zero()), splat(-kInfinity), result);
}

HWY_NOINLINE inline Vec pow_by_lane(Vec x, Vec y, Vec usual, Mask is_usual) {
  float bases[kLanes];
  float exponents[kLanes];
  store(x, bases);
  store(y, exponents);
  for (int64_t i = 0; i < kLanes; ++i) {
    bases[i] = static_cast<float>(
        std::pow(static_cast<double>(bases[i]), static_cast<double>(exponents[i])));
  }
  return hn::IfThenElse(is_usual, usual, load(bases));
}

// 2^(y·log2 x). The error grows with |y|, so large exponents go to the C library, with the
// negative and infinite bases.
HWY_API Vec pow(Vec x, Vec y) {
  Vec exponent;
  const Vec small = hn::Mul(y, hn::Mul(log_mantissa(x, exponent), splat(kLog2E)));
  const Vec magic = splat(kExponentMagic);
  const Vec n = hn::Sub(hn::Add(hn::MulAdd(y, exponent, small), magic), magic);
  // The top 12 bits of y times the exponent is exact, so n cancels before anything is rounded.
  const Vec top = hn::And(y, hn::BitCast(kF32, hn::Set(kI32, -4096)));
  const Vec fraction =
      hn::Add(hn::MulSub(top, exponent, n), hn::MulAdd(hn::Sub(y, top), exponent, small));
  const Vec power =
      scale_by_power(exp2_fraction(fraction), at_most(at_least(n, splat(-160)), splat(160)));

  const Mask positive = hn::And(hn::Gt(x, zero()), hn::Lt(x, splat(kInfinity)));
  const Mask vanishes = hn::And(hn::RebindMask(kF32, hn::Eq(hn::BitCast(kI32, x), hn::Zero(kI32))),
                                hn::Gt(y, zero()));
  const Mask is_usual = hn::And(hn::Or(positive, vanishes), hn::Le(hn::Abs(y), splat(8)));
  const Vec usual = hn::IfThenElseZero(positive, power);
  return HWY_LIKELY(hn::AllTrue(kF32, is_usual)) ? usual : pow_by_lane(x, y, usual, is_usual);
}

HWY_API Vec sigmoid(Vec x) {
  const Vec e = exp_nonpositive(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, zero()), e, splat(1)), hn::Add(e, splat(1)));
}

HWY_API Vec tanh(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec square = hn::Mul(x, x);
  const Vec near_zero = hn::MulAdd(
      hn::Mul(size, square),
      polynomial(square, -3.33333e-1F, 1.3331936e-1F, -5.3784717e-2F, 2.0798625e-2F, -5.897966e-3F),
      size);
  const Vec e = exp_nonpositive(hn::Mul(size, splat(-2)));
  const Vec far = hn::Div(hn::Sub(splat(1), e), hn::Add(splat(1), e));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, splat(0.6F)), near_zero, far), x);
}

HWY_API Vec erf(Vec x) {
  const Vec size = at_most(hn::Abs(x), splat(4));
  const Vec near_zero =
      hn::Mul(size, polynomial(hn::Mul(size, size), 1.1283791F, -3.7612227e-1F, 1.1279158e-1F,
                               -2.6674278e-2F, 4.862544e-3F, -5.345125e-4F));
  const Vec complement =
      exp2_in_range(polynomial(size, -6.19347e-4F, -1.62537F, -9.220613e-1F, -1.472539e-1F,
                               3.0650973e-2F, -4.0025976e-3F, 2.3953836e-4F));
  const Vec far = hn::Sub(splat(1), complement);
  return hn::CopySign(hn::IfThenElse(hn::Gt(size, splat(0.9F)), far, near_zero), x);
}

// One polynomial gives log2 Φ(-|x|), so there is no branch and no division. At the bound on |x| it
// reaches -127, where the tail is exactly 0.
HWY_API Vec gelu(Vec x) {
  const Vec size = at_most(hn::Abs(x), splat(12.765F));
  const Vec tail =
      exp2_in_range(polynomial(size, -1, -1.1511152F, -4.5910457e-1F, -5.283979e-2F, 7.576094e-3F,
                               -5.2754936e-4F, -2.9289542e-5F, 7.935947e-6F, -3.6947372e-7F));
  // Highway 1.0.3's IfNegativeThenElse mixes the bits of both choices on SSSE3.
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail)));
}

// (1 + tanh u) / 2 is sigmoid 2u.
HWY_API Vec gelu_tanh(Vec x) {
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F, 7.13548163e-2F))));
}

HWY_API Vec silu(Vec x) { return hn::Mul(x, sigmoid(x)); }

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
