// Rotary embedding of one row.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct RotaryRoutines {
  // Each turns `pairs` pairs (a, b) into (a·cos - b·sin, b·cos + a·sin), rounding every product.
  using Turn = void (*)(const float* from, const float* cos, const float* sin, float* to,
                        int64_t pairs);

  Turn halves;       // Pair i is elements i and i + pairs.
  Turn interleaved;  // Pair i is elements 2i and 2i + 1.

  static const RotaryRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
