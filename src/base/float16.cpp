#include "base/float16.h"

#include <algorithm>

namespace ridgeline {
namespace {

// Rounds in integers, so that the floating-point mode has no say.
uint16_t narrow(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const uint64_t infinity = uint64_t{0x7fff} >> fraction_bits << fraction_bits;
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = bits >> 63 << 15;
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
  const uint64_t fraction = bits & ((uint64_t{1} << 52) - 1);
  if (exponent == 1024 && fraction != 0) {
    return static_cast<uint16_t>(sign | infinity | uint64_t{1} << (fraction_bits - 1));
  }
  const int normal_exponent = std::max(exponent, 1 - bias);
  const int shift = std::min(52 - fraction_bits + normal_exponent - exponent, 62);
  const uint64_t significand = fraction | uint64_t{1} << 52;
  const uint64_t half = uint64_t{1} << (shift - 1);
  const uint64_t rounded = (significand + half - 1 + (significand >> shift & 1)) >> shift;
  // The significand's leading bit adds the last 1 to the exponent field.
  const uint64_t magnitude =
      (static_cast<uint64_t>(normal_exponent + bias - 1) << fraction_bits) + rounded;
  return static_cast<uint16_t>(sign | std::min(magnitude, infinity));
}

}  // namespace

Float16::Float16(double value) : bits(narrow(value, 10)) {}
BFloat16::BFloat16(double value) : bits(narrow(value, 7)) {}

Float16::operator float() const {
  const uint32_t sign = uint32_t{bits} >> 15 << 31;
  const uint32_t exponent = uint32_t{bits} >> 10 & 0x1f;
  const uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) {
    const float magnitude = static_cast<float>(fraction) * 0x1p-24F;
    return sign != 0 ? -magnitude : magnitude;
  }
  return std::bit_cast<float>(sign | (exponent == 31 ? 255 : exponent + 112) << 23 |
                              fraction << 13);
}

}  // namespace ridgeline
