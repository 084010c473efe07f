// From quantised codes to numbers.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// (codes, scales, optional zero points), all of one rank: (code - zero point) · scale in float32,
// rounded to the type "to". Integers "blocks" say for each axis how many codes share a scale, with
// 0 for all. Zero points are shaped as the scales, or have one element.
extern const Op kDequantize;

// Splits each uint8 of the last axis into elements of the type "to", lowest bits first.
extern const Op kUnpackBits;

// `zero_points` may be null. A parameter of one element may have any rank.
Value* dequantize(Builder& builder, Value* codes, Value* scales, Value* zero_points, Sizes blocks,
                  DType to);

// Returns `bytes` itself for uint8.
Value* unpack_bits(Builder& builder, Value* bytes, DType to);

}  // namespace ridgeline::ops
