// The 16-bit floats, as storage. Arithmetic widens them and rounds its result back.
#pragma once

#include <bit>
#include <cstdint>

#include "ridgeline/dtype.h"

namespace ridgeline {

struct Float16 {
  Float16() = default;
  explicit Float16(double value);  // Rounds once, ties to even.
  explicit operator float() const;

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);  // Rounds once, ties to even.
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

template <>
inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <>
inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;

}  // namespace ridgeline
