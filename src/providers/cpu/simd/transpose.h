// Transposing copies of 32-bit elements.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct TransposeRoutines {
  // to[j·to_stride + i] = from[i·from_stride + j], for i below `rows` and j below `columns`.
  void (*transpose)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                    int64_t rows, int64_t columns);

  static const TransposeRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
