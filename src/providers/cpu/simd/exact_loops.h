// Vector loops for elementwise operators on integers and bools, and for casts. Each gives exactly
// what the operator's plain loop does.
#pragma once

#include <string_view>

#include "providers/cpu/simd/loops.h"
#include "ridgeline/dtype.h"

namespace ridgeline::cpu {

struct ExactLoopRoutines {
  // The loop for the named operator, whose last operand has the type `data`; null if there is none.
  VectorLoop (*find)(std::string_view op, DType data, DType result);

  static const ExactLoopRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
