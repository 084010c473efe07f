// The matrix product.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// [..., M, K] × [..., K, N]. Both have rank 2 or more, and the leading axes broadcast.
extern const Op kMatMul;

}  // namespace ridgeline::ops
