// Reductions of one contiguous chunk, in the order of reduction_order.h.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct ReduceRoutines {
  using Fold = float (*)(const float* from, int64_t length);

  Fold sum;
  Fold min;  // NaN if any element is.
  Fold max;

  static const ReduceRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
