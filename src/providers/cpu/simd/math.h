// Transcendental functions from FMAs, exact divisions and bit operations alone, so that every
// instruction set with FMA gives the same bits. Highway's own mishandle NaN and large arguments.
// The polynomials are minimax fits, rounded to float one coefficient at a time. Results below the
// smallest normal float may come out as 0. V is a vector or a bundle of them.
#pragma once

#include <cmath>
#include <limits>

#include "providers/cpu/simd/bundle.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLog2E = 1.44269504F;

// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
constexpr float kLn2High = 0x1.62e4p-1F;
constexpr float kLn2Low = 1.42860677e-6F;

// Adding this rounds to an integer n, and leaves n + 127 in the lowest bits.
constexpr float kExponentMagic = 0x1.8p23F + 127;

// c0 + x·(c1 + x·(...))
template <class V, class... Rest>
HWY_API auto polynomial(V x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return each::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

// 2^n, from n + kExponentMagic. It is 0 at n = -127.
template <class V>
HWY_API V power_of_two(V magic) {
  return each::BitCast(kF32, each::IntoExponent(each::BitCast(kI32, magic)));
}

// v·2^n for a whole n within ±250. Two steps reach the results near both ends of the range.
template <class V>
HWY_API V scale_by_power(V v, V n) {
  const Vec magic = splat(kExponentMagic);
  const V half = each::MulAdd(n, splat(0.5F), magic);
  const V rest = each::Add(each::Sub(n, each::Sub(half, magic)), magic);
  return each::Mul(each::Mul(v, power_of_two(half)), power_of_two(rest));
}

// e^(x - n·ln 2), where that is within a factor √2 of 1.
template <class V>
HWY_API V exp_remainder(V x, V n) {
  const V r = each::NegMulAdd(n, splat(kLn2Low), each::NegMulAdd(n, splat(kLn2High), x));
  return polynomial(r, 1, 9.999997e-1F, 4.9999148e-1F, 1.6667652e-1F, 4.1898202e-2F, 8.2893185e-3F);
}

// 2^f for |f| <= 1/2.
template <class V>
HWY_API V exp2_fraction(V f) {
  return polynomial(f, 1, 6.93147e-1F, 2.4022247e-1F, 5.5507112e-2F, 9.671296e-3F, 1.3269435e-3F);
}

// 2^x for x from -127.4 to 0.
template <class V>
HWY_API V exp2_in_range(V x) {
  const V magic = each::Add(x, splat(kExponentMagic));
  return each::Mul(exp2_fraction(each::Sub(x, each::Sub(magic, splat(kExponentMagic)))),
                   power_of_two(magic));
}

// e^x for x <= 0, or NaN. Exactly 0 from -88 down, which is what makes masked keys vanish.
template <class V>
HWY_API V exp_nonpositive(V x) {
  x = each::AtLeast(x, splat(-88));
  const V magic = each::MulAdd(x, splat(kLog2E), splat(kExponentMagic));
  return each::Mul(exp_remainder(x, each::Sub(magic, splat(kExponentMagic))), power_of_two(magic));
}

template <class V>
HWY_API V exp(V x) {
  x = each::AtMost(each::AtLeast(x, splat(-105)), splat(90));
  const Vec magic = splat(kExponentMagic);
  const V n = each::Sub(each::MulAdd(x, splat(kLog2E), magic), magic);
  return scale_by_power(exp_remainder(x, n), n);
}

// For a normal x > 0, ln x is exponent·ln 2 + the result, which is within ±0.35.
template <class V>
HWY_API V log_mantissa(V x, V& exponent) {
  const auto bits = each::BitCast(kI32, x);
  const auto whole = each::OutOfExponent(each::Sub(bits, each::BitCast(kI32, splat(0.70710678F))));
  exponent = each::ConvertTo(kF32, whole);
  const V f = each::Sub(each::BitCast(kF32, each::Sub(bits, each::IntoExponent(whole))), splat(1));
  const V tail =
      polynomial(f, -4.9999988e-1F, 3.3333325e-1F, -2.500161e-1F, 2.0002013e-1F, -1.660843e-1F,
                 1.4180596e-1F, -1.32475e-1F, 1.2914729e-1F, -7.62317e-2F);
  return each::MulAdd(each::Mul(f, f), tail, f);
}

template <class V>
HWY_API V log(V x) {
  V exponent;
  const V mantissa = log_mantissa(x, exponent);
  V result =
      each::MulAdd(exponent, splat(kLn2High), each::MulAdd(exponent, splat(kLn2Low), mantissa));
  result = each::IfThenElse(each::Lt(x, splat(kInfinity)), result, x);
  result =
      each::IfThenElse(each::Lt(x, zero()), splat(std::numeric_limits<float>::quiet_NaN()), result);
  return each::IfThenElse(each::Eq(x, zero()), splat(-kInfinity), result);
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

// The error of `power` grows with |y|, so large exponents go to the C library, with the negative
// and infinite bases.
HWY_API Vec checked_power(Vec x, Vec y, Vec power) {
  const Mask positive = hn::And(hn::Gt(x, zero()), hn::Lt(x, splat(kInfinity)));
  const Mask vanishes = hn::And(hn::RebindMask(kF32, hn::Eq(hn::BitCast(kI32, x), hn::Zero(kI32))),
                                hn::Gt(y, zero()));
  const Mask is_usual = hn::And(hn::Or(positive, vanishes), hn::Le(hn::Abs(y), splat(8)));
  const Vec usual = hn::IfThenElseZero(positive, power);
  return HWY_LIKELY(hn::AllTrue(kF32, is_usual)) ? usual : pow_by_lane(x, y, usual, is_usual);
}

HWY_API Bundle<Vec> checked_power(Bundle<Vec> x, Bundle<Vec> y, Bundle<Vec> power) {
  return make_bundle(
      [&](int i) HWY_ATTR { return checked_power(x.parts[i], y.parts[i], power.parts[i]); });
}

// 2^(y·log2 x)
template <class V>
HWY_API V pow(V x, V y) {
  V exponent;
  const V small = each::Mul(y, each::Mul(log_mantissa(x, exponent), splat(kLog2E)));
  const Vec magic = splat(kExponentMagic);
  const V n = each::Sub(each::Add(each::MulAdd(y, exponent, small), magic), magic);
  // The top 12 bits of y times the exponent is exact, so n cancels before anything is rounded.
  const V top = each::And(y, hn::BitCast(kF32, hn::Set(kI32, -4096)));
  const V fraction =
      each::Add(each::MulSub(top, exponent, n), each::MulAdd(each::Sub(y, top), exponent, small));
  const V bounded = each::AtMost(each::AtLeast(n, splat(-160)), splat(160));
  return checked_power(x, y, scale_by_power(exp2_fraction(fraction), bounded));
}

template <class V>
HWY_API V sigmoid(V x) {
  const V e = exp_nonpositive(each::Neg(each::Abs(x)));
  return each::Div(each::IfThenElse(each::Lt(x, zero()), e, splat(1)), each::Add(e, splat(1)));
}

template <class V>
HWY_API V tanh(V x) {
  const V size = each::Abs(x);
  const V square = each::Mul(x, x);
  const V near_zero = each::MulAdd(
      each::Mul(size, square),
      polynomial(square, -3.33333e-1F, 1.3331936e-1F, -5.3784717e-2F, 2.0798625e-2F, -5.897966e-3F),
      size);
  const V e = exp_nonpositive(each::Mul(size, splat(-2)));
  const V far = each::Div(each::Sub(splat(1), e), each::Add(splat(1), e));
  return each::CopySign(each::IfThenElse(each::Lt(size, splat(0.6F)), near_zero, far), x);
}

template <class V>
HWY_API V erf(V x) {
  const V size = each::AtMost(each::Abs(x), splat(4));
  const V near_zero =
      each::Mul(size, polynomial(each::Mul(size, size), 1.1283791F, -3.7612227e-1F, 1.1279158e-1F,
                                 -2.6674278e-2F, 4.862544e-3F, -5.345125e-4F));
  const V complement =
      exp2_in_range(polynomial(size, -6.19347e-4F, -1.62537F, -9.220613e-1F, -1.472539e-1F,
                               3.0650973e-2F, -4.0025976e-3F, 2.3953836e-4F));
  const V far = each::Sub(splat(1), complement);
  return each::CopySign(each::IfThenElse(each::Gt(size, splat(0.9F)), far, near_zero), x);
}

// One polynomial gives log2 Φ(-|x|), so there is no branch and no division. At the bound on |x| it
// reaches -127, where the tail is exactly 0.
template <class V>
HWY_API V gelu(V x) {
  const V size = each::AtMost(each::Abs(x), splat(12.765F));
  const V tail =
      exp2_in_range(polynomial(size, -1, -1.1511152F, -4.5910457e-1F, -5.283979e-2F, 7.576094e-3F,
                               -5.2754936e-4F, -2.9289542e-5F, 7.935947e-6F, -3.6947372e-7F));
  // Highway 1.0.3's IfNegativeThenElse mixes the bits of both choices on SSSE3.
  return each::Mul(x, each::IfThenElse(each::Lt(x, zero()), tail, each::Sub(splat(1), tail)));
}

// (1 + tanh u) / 2 is sigmoid 2u.
template <class V>
HWY_API V gelu_tanh(V x) {
  return each::Mul(x,
                   sigmoid(each::Mul(x, polynomial(each::Mul(x, x), 1.59576912F, 7.13548163e-2F))));
}

template <class V>
HWY_API V silu(V x) {
  return each::Mul(x, sigmoid(x));
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
