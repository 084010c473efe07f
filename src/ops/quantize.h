// Arithmetic on 8-bit codes. A code q stands for (q - zero) · scale, and is a uint8 or an int8; its
// zero point has the same type. Scales are float32.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace ridgeline::ops {

// Elementwise, (x, scale, zero): x / scale, rounded to the nearest even and added to the zero
// point. It saturates, and NaN gives the least code.
extern const Op kQuantize;

// Elementwise, (x, factor, zero): the same with the exact product x · factor.
extern const Op kRequantize;

// Elementwise, (code, scale, zero).
extern const Op kDequantizeByte;

// (x) -> (uint8 codes, scale, zero point), where the last two have rank 0 and fit the range of all
// of x.
extern const Op kDynamicQuantize;

// (left, right, left zero, right zero) -> int32: MatMul or Conv, with their attributes, of the
// codes less their zero points. The left zero point has rank 0. The right one has rank 0 too, or an
// entry for each column or filter. Sums wrap around.
extern const Op kIntegerMatMul, kIntegerConv;

// No sum of this many products of codes can wrap.
inline constexpr int64_t kMaxExactDepth = INT32_MAX / (255 * 255);

inline bool is_byte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

inline bool is_integer_product(const Node& node) {
  return node.is(kIntegerMatMul) || node.is(kIntegerConv);
}

struct DynamicScale {
  float scale;
  uint8_t zero;

  // The range includes 0. If it holds nothing else, the scale is 1.
  static DynamicScale of(float least, float greatest);
};

}  // namespace ridgeline::ops
