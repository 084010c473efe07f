// The products of 8-bit codes, which the standard's operators and ONNX Runtime's share.
#pragma once

#include <span>
#include <string_view>

#include "formats/onnx/operators.h"

namespace ridgeline::onnx {

// Codes, with a zero point that may be null.
struct Codes {
  Value* codes;
  Value* zero;
};

// Whether a scale or zero point holds one number for the whole tensor.
bool is_single(const Value* parameter);

// That number, with rank 0. Throws ModelError, naming `what`, if there are more.
Value* single(const Expansion& node, Value* parameter, std::string_view what);

// Throws ModelError unless the zero point is null or of this type.
void expect_zero_type(const Value* zero, DType codes);

// Rounds x, adds the zero point if there is one, and saturates.
Value* to_integer(const Expansion& node, Value* x, Value* zero, DType dtype);

// MatMulInteger.
Value* integer_matmul(const Expansion& node, Codes left, Codes right);

// What one of a matmul's sums stands for: the product of its operands' scales, as float32.
Value* matmul_scale(const Expansion& node, const Value* sums, Value* left, Value* right);

// sums · scale / result scale, as codes of the zero point's type.
Value* requantized(const Expansion& node, Value* sums, Value* scale, Value* result_scale,
                   Value* result_zero);

// QLinearConv, on `x` in place of the node's first input.
Value* linear_convolution(Expansion& node, Value* x);

Outputs conv_integer(Expansion& node);
Outputs linear_conv(Expansion& node);
Outputs linear_matmul(Expansion& node);
Outputs matmul_integer(Expansion& node);

std::span<const Operator> microsoft_quantized_operators();

}  // namespace ridgeline::onnx
