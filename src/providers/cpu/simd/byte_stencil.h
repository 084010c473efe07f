// Depthwise convolution and max pooling of 8-bit codes, on channels-last rows.
#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/simd/byte_gemm.h"
#include "providers/cpu/simd/stencil.h"

namespace ridgeline::cpu {

// Consecutive output pixels for which the same taps lie inside the image, as in StencilRun.
struct ByteRun {
  const uint8_t* input = nullptr;
  bool is_signed = false;
  int64_t origin = 0;
  int64_t input_step = 0;
  std::span<const Tap> taps;
  int64_t pixels = 0;
  int64_t channels = 0;
};

// For at most kSumColumns channels. Whole vectors can be read from each array.
struct ByteTaps {
  const int16_t* weights = nullptr;
  const int32_t* weight_zeros = nullptr;
  int32_t input_zero = 0;
  const int32_t* start = nullptr;
};

struct ByteStencilRoutines {
  // Each pixel has a row of kSumStride sums.
  void (*convolve)(const ByteRun& run, const ByteTaps& taps, int32_t* sums);

  void (*max)(const ByteRun& run, uint8_t* out);

  static const ByteStencilRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
