// Layer and RMS normalisation of a contiguous row.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct NormalizeRoutines {
  // With no bias it is RMS normalisation, which keeps the mean. `to` may be `from`.
  void (*normalize)(const float* from, const float* scale, const float* bias, float epsilon,
                    float* to, int64_t length);

  static const NormalizeRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
