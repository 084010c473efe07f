// Quantisation and the integer products, as exact plain arithmetic, and the packing of codes.
#include <array>
#include <bit>

#include "base/dtype.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/weight_only.h"
#include "formats/onnx/expand/windows.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/recode.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

// Whether a parameter holds one number for the whole tensor.
bool is_single(const Value* parameter) {
  return parameter->rank() <= 1 && product(parameter->shape()) == 1;
}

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

// Rounds x, adds the zero point if there is one, and saturates.
Value* to_integer(const Expansion& node, Value* x, Value* zero, DType dtype) {
  x = node.apply(kRound, {x});
  if (zero != nullptr) x = node.apply(kAdd, {x, node.cast(zero, x->dtype())});
  if (!is_narrow(dtype)) return node.cast(x, dtype);
  const double count = 1 << dtype_bits(dtype);
  const double least = dtype == DType::kInt4 || dtype == DType::kInt2 ? -count / 2 : 0;
  return node.cast(node.apply(kMin, {node.apply(kMax, {x, least}), least + count - 1}), dtype);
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
  Value* x = node.cast(node.input(0), precision);
  x = node.widen(node.apply(kDiv, {x, spread(node, scale, x, precision)}));
  if (zero != nullptr) zero = spread(node, zero, x, x->dtype());
  if (is_integer(dtype)) return {to_integer(node, x, zero, dtype)};
  return {narrow_cast(node.builder(), zero != nullptr ? node.apply(kAdd, {x, zero}) : x, dtype,
                      {saturate})};
}

Outputs dynamic_quantize(Expansion& node) {
  constexpr double kSteps = 255;
  Value* x = node.input(0);
  const auto extreme = [&](const Op& reduction, const Op& with_zero) {
    Value* value = reduce_over(node, reduction, x, axis_range(0, x->rank()));
    return node.apply(with_zero, {node.reshape(value, {}), 0.0});
  };
  Value* least = extreme(kReduceMin, kMin);
  Value* range = node.apply(kSub, {extreme(kReduceMax, kMax), least});
  Value* scale = node.apply(
      kWhere, {node.apply(kEqual, {range, 0.0}), 1.0, node.apply(kDiv, {range, kSteps})});
  Value* zero = to_integer(node, node.apply(kDiv, {node.apply(kNeg, {least}), scale}), nullptr,
                           DType::kUint8);
  return {to_integer(node, node.apply(kDiv, {x, scale}), zero, DType::kUint8), scale, zero};
}

// A parameter of a product's operand. A vector runs along the axis that has `trailing` after it.
Value* operand_parameter(const Expansion& node, Value* parameter, DType dtype, int trailing) {
  parameter = node.cast(parameter, dtype);
  if (is_single(parameter)) return node.reshape(parameter, {});
  return parameter->rank() == 1 ? replace_axes(node, parameter, 1, 1, Shape(trailing, 1))
                                : parameter;
}

// Input `index` less the zero point at `zero_index`. Products of int32 cannot saturate.
Value* centred(Expansion& node, size_t index, size_t zero_index, int trailing) {
  Value* x = node.input(index);
  x = node.cast(x, is_float(x->dtype()) ? DType::kFloat32 : DType::kInt32);
  Value* zero = node.optional_input(zero_index);
  if (zero == nullptr) return x;
  zero = operand_parameter(node, zero, x->dtype(), trailing);
  node.expect_broadcast(zero, x->shape());
  return node.apply(kSub, {x, zero});
}

// The sums of a QLinear operator in its result's scale and type.
Value* requantized(Expansion& node, Value* sums, int left_trailing, int right_trailing) {
  const auto scale = [&](size_t index, int trailing) {
    return operand_parameter(node, node.input(index), DType::kFloat32, trailing);
  };
  Value* factor =
      node.apply(kDiv, {node.apply(kMul, {scale(1, left_trailing), scale(4, right_trailing)}),
                        scale(6, left_trailing)});
  node.expect_broadcast(factor, sums->shape());
  Value* x =
      node.apply(kMul, {node.cast(sums, DType::kFloat64), node.cast(factor, DType::kFloat64)});
  const DType dtype = node.input(7)->dtype();
  Value* zero = operand_parameter(node, node.input(7), x->dtype(), left_trailing);
  return is_float(dtype) ? node.cast(node.apply(kAdd, {x, zero}), dtype)
                         : to_integer(node, x, zero, dtype);
}

Outputs matmul_integer(Expansion& node) {
  return {node.call("MatMul", {centred(node, 0, 2, 1), centred(node, 1, 3, 0)})};
}

Outputs linear_matmul(Expansion& node) {
  return {requantized(node, node.call("MatMul", {centred(node, 0, 2, 1), centred(node, 3, 5, 0)}),
                      1, 0)};
}

// The spatial axes of a convolution's input.
int spatial_axes(Expansion& node) {
  expect_rank(node.input(0), 3, kMaxRank);
  return node.input(0)->rank() - 2;
}

Outputs conv_integer(Expansion& node) {
  const int axes = spatial_axes(node);
  return {convolve(node, centred(node, 0, 2, axes), centred(node, 1, 3, axes + 1), nullptr)};
}

Outputs linear_conv(Expansion& node) {
  const int axes = spatial_axes(node);
  Value* sums = convolve(node, centred(node, 0, 2, axes), centred(node, 3, 5, axes + 1),
                         node.optional_input(8));
  return {requantized(node, sums, axes, axes)};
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
