// What the integer kernels' register tiles have in common.
#pragma once

#include <cstring>
#include <type_traits>

#include "providers/cpu/prefetch.h"
#include "providers/cpu/simd/byte_gemm.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kByteTileRows = 6;
constexpr int64_t kLineBytes = 64;
constexpr hn::ScalableTag<int16_t> kI16;
constexpr hn::ScalableTag<uint16_t> kU16;

template <int kRows>
HWY_API void point_at_rows(const uint8_t* first, int64_t stride, const uint8_t* (&rows)[kRows]) {
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) rows[r] = first + r * stride;
}

template <int kRows, int kVectors>
HWY_API void load_sums(const int32_t* from, int64_t stride, Ints (&sums)[kRows][kVectors]) {
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::LoadU(kI32, from + r * stride + v * kLanes);
  }
}

template <int kRows, int kVectors>
HWY_API void store_sums(const Ints (&sums)[kRows][kVectors], int32_t* to) {
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], kI32, to + r * kSumStride + v * kLanes);
    }
  }
}

// Four bytes in every lane. As a float they need the load unit alone.
HWY_API Ints repeat_step(const uint8_t* row, int64_t step) {
  float four;
  std::memcpy(&four, row + step * kStepDepth, sizeof four);
  return hn::BitCast(kI32, splat(four));
}

HWY_API Ints load_step(const int8_t* weights, int vector) {
  return hn::BitCast(kI32, hn::LoadU(hn::ScalableTag<int8_t>(), weights + vector * sizeof(Ints)));
}

// Each lane holds two signed 16-bit numbers. Gives the sum of their products.
HWY_API Ints dot_shorts(Ints a, Ints b) {
  Ints odd = hn::Zero(kI32);
  const Ints even = hn::ReorderWidenMulAccumulate(kI32, hn::BitCast(kI16, a), hn::BitCast(kI16, b),
                                                  hn::Zero(kI32), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

// Calls `tile(height, first row, index)` for `tiles` even shares of the rows, with the height as a
// constant.
template <class Tile>
HWY_API void for_each_tile(int64_t rows, int64_t tiles, const Tile& tile) {
  const int64_t least = rows / tiles;
  const int64_t taller = rows % tiles;
  for (int64_t i = 0, row = 0; i < tiles; ++i) {
    const int64_t height = least + (i < taller ? 1 : 0);
    // clang-format off
    switch (height) {
      case 6: tile(std::integral_constant<int, 6>(), row, i); break;
      case 5: tile(std::integral_constant<int, 5>(), row, i); break;
      case 4: tile(std::integral_constant<int, 4>(), row, i); break;
      case 3: tile(std::integral_constant<int, 3>(), row, i); break;
      case 2: tile(std::integral_constant<int, 2>(), row, i); break;
      default: tile(std::integral_constant<int, 1>(), row, i); break;
    }
    // clang-format on
    row += height;
  }
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
