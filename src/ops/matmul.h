// The matrix product.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// [..., M, K] × [..., K, N]. Both have rank 2 or more, and the leading axes broadcast.
//
// With the integer "int8_block", the rows of a float32 left operand are first rounded to multiples
// of a scale for each block of that many: the block's greatest magnitude over 127.
extern const Op kMatMul;

}  // namespace ridgeline::ops
