// What a product with rounded operands needs of the float32 units.
#pragma once

#include <cstdint>

#include "providers/cpu/simd/gemm.h"

namespace ridgeline::cpu {

// Rounds `rows` rows of `length` floats. `to` may be `from`, with the same stride.
using RoundRows = void (*)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                           int64_t rows, int64_t length);

struct RoundingRoutines {
  RoundRows round_bf16;
  RoundRows round_fp16;
  RoundRows round_tf32;

  // GemmRoutines::multiply for panels of 16-bit weights, which it widens in registers. A row of an
  // fp16 panel is in order. In one of bf16, word i holds column i in its low half, and in its high
  // half the column that is half a panel further on. Null on the baseline, which has no instruction
  // for fp16.
  void (*multiply_bf16)(const GemmBlock& block);
  void (*multiply_fp16)(const GemmBlock& block);

  static const RoundingRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
