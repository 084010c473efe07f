// The product of a few rows with packed panels that come from memory. The bits are those of gemm.h.
#pragma once

#include <cstdint>

#include "providers/cpu/simd/gemm.h"

namespace ridgeline::cpu {

struct StreamedRoutines {
  static constexpr int64_t kMaxRows = 3;

  // For a block of whole panels and one segment, which does not accumulate.
  void (*multiply)(const GemmBlock& block);

  static const StreamedRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
