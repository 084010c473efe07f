#include "base/narrow.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/dtype.h"

namespace ridgeline {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr int kNone = -1;

// A float with a sign bit. The codes are those of magnitudes.
struct Format {
  int fraction_bits;
  int bias;
  int greatest;
  int nan = kNone;  // If it is the sign bit, there is no negative zero.
  int infinity = kNone;
};

Format format_of(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat8E4M3FN: return {3, 7, 0x7e, 0x7f};
    case DType::kFloat8E4M3FNUZ: return {3, 8, 0x7f, 0x80};
    case DType::kFloat8E5M2: return {2, 15, 0x7b, 0x7e, 0x7c};
    case DType::kFloat8E5M2FNUZ: return {2, 16, 0x7f, 0x80};
    case DType::kFloat6E2M3: return {3, 1, 0x1f};
    case DType::kFloat6E3M2: return {2, 3, 0x1f};
    default: return {1, 1, 0x7};
  }
  // clang-format on
}

bool is_signed_integer(DType dtype) { return dtype == DType::kInt4 || dtype == DType::kInt2; }

constexpr int kPowerBias = 127;
constexpr uint8_t kPowerNaN = 0xff;

uint8_t encode_power_of_two(double magnitude, NarrowRounding rounding) {
  using enum NarrowRounding::Direction;
  if (std::isnan(magnitude)) return kPowerNaN;
  int exponent = magnitude == 0 ? -2 * kPowerBias : 2 * kPowerBias;
  if (magnitude != 0 && std::isfinite(magnitude)) {
    const double fraction = std::frexp(magnitude, &exponent);
    const bool up = rounding.direction == kUp ? fraction > 0.5
                                              : rounding.direction == kNearest && fraction >= 0.75;
    if (!up) --exponent;
  }
  if (!rounding.saturate && std::abs(exponent) > kPowerBias) return kPowerNaN;
  return static_cast<uint8_t>(std::clamp(exponent, -kPowerBias, kPowerBias) + kPowerBias);
}

// May be past the format's greatest.
int magnitude_code(const Format& format, double magnitude) {
  constexpr double kPastEveryFormat = 0x1p20;
  magnitude = std::min(magnitude, kPastEveryFormat);
  const int exponent = std::ilogb(std::max(magnitude, std::ldexp(1, 1 - format.bias)));
  const double units = std::nearbyint(std::ldexp(magnitude, format.fraction_bits - exponent));
  // The leading bit of `units` adds the last 1 to the exponent field.
  return ((exponent + format.bias - 1) << format.fraction_bits) + static_cast<int>(units);
}

}  // namespace

double decode_narrow(DType dtype, uint8_t code) {
  if (dtype == DType::kFloat8E8M0)
    return code == kPowerNaN ? kNaN : std::ldexp(1, code - kPowerBias);
  const int sign = 1 << (dtype_bits(dtype) - 1);
  const int low = code & (sign - 1);
  if (is_signed_integer(dtype)) return low - (code & sign);
  if (is_integer(dtype)) return low + (code & sign);

  const Format format = format_of(dtype);
  if (code == format.nan || (low > format.greatest && low != format.infinity)) return kNaN;
  const int exponent = std::max(low >> format.fraction_bits, 1);
  const int units = low - ((exponent - 1) << format.fraction_bits);
  const double magnitude = low == format.infinity
                               ? std::numeric_limits<double>::infinity()
                               : std::ldexp(units, exponent - format.bias - format.fraction_bits);
  return (code & sign) != 0 ? -magnitude : magnitude;
}

uint8_t encode_narrow(DType dtype, double value, NarrowRounding rounding) {
  if (dtype == DType::kFloat8E8M0) return encode_power_of_two(std::fabs(value), rounding);
  const int sign = 1 << (dtype_bits(dtype) - 1);
  if (is_integer(dtype)) {
    const double least = is_signed_integer(dtype) ? -sign : 0;
    const int whole = value > least - 1 && value < least + 2 * sign ? static_cast<int>(value) : 0;
    return static_cast<uint8_t>(whole & (2 * sign - 1));
  }

  const Format format = format_of(dtype);
  int code = std::isnan(value) ? std::max(format.nan, 0) : magnitude_code(format, std::fabs(value));
  if (code > format.greatest && !std::isnan(value)) {
    const int overflow = format.infinity != kNone ? format.infinity : format.nan;
    code = rounding.saturate || overflow == kNone ? format.greatest : overflow;
  }
  const bool negative = std::signbit(value) && (code != 0 || format.nan != sign);
  return static_cast<uint8_t>(negative ? code | sign : code);
}

void unpack_bits(const uint8_t* packed, int bits, int64_t count, uint8_t* bytes) {
  // Whole models pass through here, so four bytes at a time spread over eight.
  for (; bits == 4 && count >= 8; count -= 8, packed += 4, bytes += 8) {
    uint64_t codes = 0;
    std::memcpy(&codes, packed, 4);
    codes = (codes | codes << 16) & 0x0000'ffff'0000'ffff;
    codes = (codes | codes << 8) & 0x00ff'00ff'00ff'00ff;
    codes = (codes | codes << 4) & 0x0f0f'0f0f'0f0f'0f0f;
    std::memcpy(bytes, &codes, 8);
  }
  unsigned held = 0;
  int held_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (held_bits < bits) {
      held |= unsigned{*packed++} << held_bits;
      held_bits += 8;
    }
    bytes[i] = static_cast<uint8_t>(held & ((1U << bits) - 1));
    held >>= bits;
    held_bits -= bits;
  }
}

void pack_bits(const uint8_t* bytes, int bits, int64_t count, uint8_t* packed) {
  for (; bits == 4 && count >= 8; count -= 8, packed += 4, bytes += 8) {
    uint64_t codes = 0;
    std::memcpy(&codes, bytes, 8);
    codes &= 0x0f0f'0f0f'0f0f'0f0f;
    codes = (codes | codes >> 4) & 0x00ff'00ff'00ff'00ff;
    codes = (codes | codes >> 8) & 0x0000'ffff'0000'ffff;
    codes |= codes >> 16;
    std::memcpy(packed, &codes, 4);
  }
  for (; count > 0; count -= 8 / bits) {
    unsigned byte = 0;
    for (int shift = 0; shift < 8; shift += bits) byte |= (*bytes++ & ((1U << bits) - 1)) << shift;
    *packed++ = static_cast<uint8_t>(byte);
  }
}

}  // namespace ridgeline
