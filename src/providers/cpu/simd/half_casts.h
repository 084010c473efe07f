// Casts between float32 and the 16-bit floats.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

// As an operator's ElementLoop.
using CastLoop = void (*)(const void* const* inputs, void* out, int64_t count);

// All are null on the baseline, which has no instruction for fp16.
struct HalfCastRoutines {
  CastLoop from_bf16;
  CastLoop from_fp16;
  CastLoop to_bf16;
  CastLoop to_fp16;

  static const HalfCastRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
