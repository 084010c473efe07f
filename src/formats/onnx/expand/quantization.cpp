// Quantisation, and the packing of codes.
#include <array>
#include <bit>

#include "base/dtype.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/integer_products.h"
#include "formats/onnx/expand/weight_only.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "ops/recode.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

// A scale or zero point as `dtype`, shaped to broadcast against x. It is for the whole tensor, for
// each position of an axis, or for each block of positions.
Value* spread(Expansion& node, Value* parameter, const Value* x, DType dtype) {
  const int64_t listed = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  parameter = node.cast(parameter, dtype);
  if (is_single(parameter)) return node.reshape(parameter, {});
  if (listed >= x->rank() && !is_static(parameter->shape())) fixed_sizes(parameter->shape());
  const int axis = checked_axis(listed, x->rank());
  const Dim& size = x->shape()[axis];
  if (block == 0) return along(node, parameter, size, axis, x->rank());
  Shape blocks = x->shape();
  blocks[axis] = ceil_div(size, Dim(node.positive("block_size")));
  node.expect_shape(parameter, blocks);
  return pick(node, parameter, axis,
              node.apply(kDiv, {positions(node, size, 0), size_value(node, block)}));
}

// The type that arithmetic with this scale has by default.
DType arithmetic_type(const Value* scale) {
  return is_float(scale->dtype()) && is_computable(scale->dtype()) ? scale->dtype()
                                                                   : DType::kFloat32;
}

Outputs quantize(Expansion& node) {
  Value* scale = node.input(1);
  Value* zero = node.optional_input(2);
  const DType dtype = node.dtype("output_dtype", zero != nullptr ? zero->dtype() : DType::kUint8);
  const DType precision = node.dtype("precision", arithmetic_type(scale));
  const bool saturate = node.flag("saturate", true);
  expect_zero_type(zero, dtype);
  if (zero != nullptr && !is_single(zero) && zero->rank() != scale->rank()) {
    fixed_sizes(zero->shape());  // It may turn out to be one number.
  }
  if (zero != nullptr && !is_single(zero)) node.expect_shape(zero, scale->shape());
  Value* x = node.cast(node.input(0), precision);
  if (is_byte(dtype) && precision == DType::kFloat32) {
    return {node.apply(kQuantize,
                       {x, spread(node, scale, x, precision),
                        zero != nullptr ? spread(node, zero, x, dtype) : node.scalar(dtype, 0)})};
  }
  x = node.widen(node.apply(kDiv, {x, spread(node, scale, x, precision)}));
  if (zero != nullptr) zero = spread(node, zero, x, x->dtype());
  if (is_integer(dtype)) return {to_integer(node, x, zero, dtype)};
  return {narrow_cast(node.builder(), zero != nullptr ? node.apply(kAdd, {x, zero}) : x, dtype,
                      {saturate})};
}

Outputs dynamic_quantize(Expansion& node) {
  return node.builder().add_node(kDynamicQuantize, {node.input(0)})->outputs;
}

// Numbers of `digits` digits in base `radix`, least first.
struct Numerals {
  int64_t radix;
  int64_t digits;

  // What each digit counts, and last the count of all such numbers.
  Sizes powers() const {
    Sizes powers{1};
    for (int64_t next = 0; std::ssize(powers) <= digits; powers.push_back(next)) {
      if (__builtin_mul_overflow(powers.back(), radix, &next)) {
        fail<ModelError>("{} digits in base {} do not fit 63 bits", digits, radix);
      }
    }
    return powers;
  }

  Numerals binary() const {
    return {2, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(powers().back() - 1)))};
  }

  Value* weights(const Expansion& node) const {
    Sizes list = Numerals{radix, digits - 1}.powers();
    return node.builder().constant(Tensor::of({digits}, list));
  }

  // Joins each run of digits on the last axis, which is filled up with zeros.
  Value* join(const Expansion& node, Value* x) const {
    const int last = x->rank() - 1;
    const Dim count = ceil_div(x->shape().back(), Dim(digits));
    x = replace_axes(node, fit_axis(node, x, last, count * digits), last, last + 1,
                     {count, digits});
    return join_axes(
        node, reduce_over(node, kReduceSum, node.apply(kMul, {x, weights(node)}), {last + 1}),
        last);
  }

  Value* split(const Expansion& node, Value* x) const {
    Value* shifted = node.apply(kDiv, {insert_axis(node, x, x->rank()), weights(node)});
    return join_axes(node, node.apply(kMod, {shifted, size_value(node, radix)}), x->rank() - 1);
  }
};

Numerals read_group(Expansion& node) {
  constexpr int64_t kMaxRadix = 256;
  const Numerals group =
      node.has("bits") ? Numerals{int64_t{1} << std::min<int64_t>(node.positive("bits"), 9), 1}
                       : Numerals{node.positive("radix"), node.positive("group_size")};
  if (group.radix < 2 || group.radix > kMaxRadix) {
    fail<ModelError>("its bits must be from 1 to 8, or its radix from 2 to 256");
  }
  return group;
}

Numerals word_of(DType dtype) {
  if (dtype != DType::kUint8 && dtype != DType::kUint32) {
    fail<ModelError>("its words are {}, but must be uint8 or uint32", dtype_name(dtype));
  }
  return {2, dtype_bits(dtype)};
}

Outputs pack(Expansion& node) {
  Value* x = node.cast(node.input(0), DType::kInt64);
  const int axis = checked_axis(node.integer("axis", -1), x->rank());
  const int last = x->rank() - 1;
  const Numerals group = read_group(node);
  const DType dtype = node.dtype("output_type", DType::kUint8);
  Value* bits = group.binary().split(node, group.join(node, move_axis(node, x, axis, last)));
  return {move_axis(node, node.cast(word_of(dtype).join(node, bits), dtype), last, axis)};
}

Outputs unpack(Expansion& node) {
  Value* x = node.cast(node.input(0), DType::kInt64);
  const int axis = checked_axis(node.integer("axis", -1), x->rank());
  const int last = x->rank() - 1;
  const Numerals group = read_group(node);
  const Dim count = size_in(node, node.input(1), 0);
  Value* bits = word_of(node.input(0)->dtype()).split(node, move_axis(node, x, axis, last));
  bits = part_of(node, bits, last, 0, ceil_div(count, Dim(group.digits)) * group.binary().digits);
  Value* codes = part_of(node, group.split(node, group.binary().join(node, bits)), last, 0, count);
  return {move_axis(node, node.cast(codes, DType::kUint8), last, axis)};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ConvInteger", 10, conv_integer},
    {"DequantizeLinear", 10, dequantize_linear},
    {"DynamicQuantizeLinear", 11, dynamic_quantize},
    {"MatMulInteger", 10, matmul_integer},
    {"Pack", 29, pack},
    {"QLinearConv", 10, linear_conv},
    {"QLinearMatMul", 10, linear_matmul},
    {"QuantizeLinear", 10, quantize},
    {"Unpack", 29, unpack},
});

}  // namespace

std::span<const Operator> quantization_operators() { return kOperators; }

}  // namespace ridgeline::onnx
