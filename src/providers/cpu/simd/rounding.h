// What a product with rounded operands needs of the float32 units, and the casts of 16-bit floats.
#pragma once

#include <cstdint>

#include "providers/cpu/simd/gemm.h"

namespace ridgeline::cpu {

// Rounds `rows` rows of `length` floats. `to` may be `from`, with the same stride.
using RoundRows = void (*)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                           int64_t rows, int64_t length);

// As an operator's ElementLoop.
using CastLoop = void (*)(const void* const* inputs, void* out, int64_t count);

struct RoundingRoutines {
  RoundRows round_bf16;
  RoundRows round_fp16;
  RoundRows round_tf32;

  // The rest are null on the baseline, which has no instruction for fp16.

  // GemmRoutines::multiply for panels of 16-bit weights, which it widens in registers. A row of an
  // fp16 panel is in order. In one of bf16, word i holds column i in its low half, and in its high
  // half the column that is half a panel further on.
  void (*multiply_bf16)(const GemmBlock& block);
  void (*multiply_fp16)(const GemmBlock& block);

  CastLoop from_bf16;
  CastLoop from_fp16;
  CastLoop to_bf16;
  CastLoop to_fp16;

  static const RoundingRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
