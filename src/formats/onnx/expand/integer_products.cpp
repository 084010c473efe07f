#include "formats/onnx/expand/integer_products.h"

#include "base/dtype.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/windows.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"

namespace ridgeline::onnx {
namespace {

// A scale or zero point, shaped to broadcast against `shape`. A vector runs along the axis that has
// `trailing` after it.
Value* fitted_to(const Expansion& node, Value* parameter, std::string_view what, const Shape& shape,
                 int trailing) {
  if (is_single(parameter)) return node.reshape(parameter, {});
  Value* spread =
      parameter->rank() == 1 ? replace_axes(node, parameter, 1, 1, Shape(trailing, 1)) : parameter;
  try {
    node.expect_broadcast(spread, shape);
  } catch (const ModelError&) {
    fail<ModelError>(
        "its {} '{}' has the shape {}, which does not fit {}; quantise the model again", what,
        parameter->label(), format_shape(parameter->shape()), format_shape(shape));
  }
  return spread;
}

// The operand's zero point as fitted_to() gives it, or 0.
Value* zero_of(const Expansion& node, Codes operand, int trailing) {
  if (operand.zero == nullptr)
    return node.cast(node.scalar(DType::kUint8, 0), operand.codes->dtype());
  expect_zero_type(operand.zero, operand.codes->dtype());
  return fitted_to(node, operand.zero, "zero point", operand.codes->shape(), trailing);
}

// As the core products take it: nothing, or a vector.
Value* flat_zero(const Expansion& node, Value* zero) {
  return zero->rank() == 0 ? zero : node.reshape(zero, {product(zero->shape())});
}

// For the forms that the core products lack, such as 8-bit floats and a zero point for each row.
Value* centred(const Expansion& node, Value* codes, Value* zero) {
  const DType wide = is_float(codes->dtype()) ? DType::kFloat32 : DType::kInt32;
  return node.apply(ops::kSub, {node.cast(codes, wide), node.cast(zero, wide)});
}

Value* integer_convolution(Expansion& node, Codes x, Codes weights) {
  Attributes attributes = read_convolution(node, x.codes, weights.codes);
  const int axes = x.codes->rank() - 2;
  Value* zero = zero_of(node, x, axes);
  Value* filter_zero = zero_of(node, weights, axes + 1);
  if (zero->rank() > 0 || (weights.zero != nullptr && weights.zero->rank() > 1)) {
    return convolve(node, centred(node, x.codes, zero), centred(node, weights.codes, filter_zero),
                    nullptr);
  }
  return node.builder().add(ops::kIntegerConv,
                            {x.codes, weights.codes, zero, flat_zero(node, filter_zero)},
                            std::move(attributes));
}

}  // namespace

bool is_single(const Value* parameter) {
  return parameter->rank() <= 1 && product(parameter->shape()) == 1;
}

Value* single(const Expansion& node, Value* parameter, std::string_view what) {
  if (product(parameter->shape()) != 1) {
    fail<ModelError>(
        "its {} '{}' has the shape {}, but must be one number; quantise the model again", what,
        parameter->label(), format_shape(parameter->shape()));
  }
  return node.reshape(parameter, {});
}

void expect_zero_type(const Value* zero, DType codes) {
  if (zero == nullptr || zero->dtype() == codes) return;
  fail<ModelError>("its zero point '{}' is {}, but its codes are {}; quantise the model again",
                   zero->label(), dtype_name(zero->dtype()), dtype_name(codes));
}

Value* to_integer(const Expansion& node, Value* x, Value* zero, DType dtype) {
  x = node.apply(ops::kRound, {x});
  if (zero != nullptr) x = node.apply(ops::kAdd, {x, node.cast(zero, x->dtype())});
  if (!is_narrow(dtype)) return node.cast(x, dtype);
  const double count = 1 << dtype_bits(dtype);
  const double least = dtype == DType::kInt4 || dtype == DType::kInt2 ? -count / 2 : 0;
  x = node.apply(ops::kMin, {node.apply(ops::kMax, {x, least}), least + count - 1});
  return node.cast(x, dtype);
}

Value* integer_matmul(const Expansion& node, Codes left, Codes right) {
  Value* a = left.codes;
  Value* b = right.codes;
  expect_rank(a, 1, kMaxRank);
  Value* a_zero = zero_of(node, left, 1);
  Value* b_zero = zero_of(node, right, 0);
  const bool by_column = b_zero->rank() == 0 || (b_zero->shape().back() == b->shape().back() &&
                                                 product(b_zero->shape()) == b->shape().back());
  if (!ops::is_byte(a->dtype()) || !ops::is_byte(b->dtype()) || b->rank() < 2 ||
      a_zero->rank() > 0 || !by_column) {
    return node.call("MatMul", {centred(node, a, a_zero), centred(node, b, b_zero)});
  }
  const bool is_vector = a->rank() == 1;
  Value* sums = node.apply(ops::kIntegerMatMul, {is_vector ? insert_axis(node, a, 0) : a, b, a_zero,
                                                 flat_zero(node, b_zero)});
  return is_vector ? join_axes(node, sums, sums->rank() - 2) : sums;
}

Value* matmul_scale(const Expansion& node, const Value* sums, Value* left, Value* right) {
  const auto fitted = [&](Value* scale, int trailing) {
    return node.cast(fitted_to(node, scale, "scale", sums->shape(), trailing), DType::kFloat32);
  };
  return node.apply(ops::kMul, {fitted(left, 1), fitted(right, 0)});
}

Value* requantized(const Expansion& node, Value* sums, Value* scale, Value* result_scale,
                   Value* result_zero) {
  Value* factor = node.apply(ops::kDiv, {scale, node.cast(result_scale, DType::kFloat32)});
  const DType dtype = result_zero->dtype();
  if (ops::is_byte(dtype)) {
    return node.apply(ops::kRequantize, {node.cast(sums, DType::kFloat32), factor, result_zero});
  }
  constexpr DType kWide = DType::kFloat64;
  Value* x = node.apply(ops::kMul, {node.cast(sums, kWide), node.cast(factor, kWide)});
  if (!is_float(dtype)) return to_integer(node, x, result_zero, dtype);
  return node.cast(node.apply(ops::kAdd, {x, node.cast(result_zero, kWide)}), dtype);
}

Value* linear_convolution(Expansion& node, Value* x) {
  Value* zero = node.optional_input(2);
  if (zero != nullptr) zero = single(node, zero, "input's zero point");
  Value* sums = integer_convolution(node, {x, zero}, {node.input(3), node.optional_input(5)});
  if (Value* bias = node.optional_input(8)) {
    sums = node.apply(ops::kAdd, {sums, per_channel(node, bias, sums)});
  }
  const auto by_filter = [&](size_t index, std::string_view what) {
    return fitted_to(node, node.input(index), what, sums->shape(), x->rank() - 2);
  };
  Value* scale = node.apply(
      ops::kMul, {node.cast(single(node, node.input(1), "input's scale"), DType::kFloat32),
                  node.cast(by_filter(4, "filters' scale"), DType::kFloat32)});
  return requantized(node, sums, scale, by_filter(6, "result's scale"),
                     by_filter(7, "result's zero point"));
}

Outputs matmul_integer(Expansion& node) {
  return {integer_matmul(node, {node.input(0), node.optional_input(2)},
                         {node.input(1), node.optional_input(3)})};
}

Outputs linear_matmul(Expansion& node) {
  Value* sums = integer_matmul(node, {node.input(0), node.optional_input(2)},
                               {node.input(3), node.optional_input(5)});
  const auto by_row = [&](size_t index, std::string_view what) {
    return fitted_to(node, node.input(index), what, sums->shape(), 1);
  };
  return {requantized(node, sums, matmul_scale(node, sums, node.input(1), node.input(4)),
                      by_row(6, "result's scale"), by_row(7, "result's zero point"))};
}

Outputs conv_integer(Expansion& node) {
  return {integer_convolution(node, {node.input(0), node.optional_input(2)},
                              {node.input(1), node.optional_input(3)})};
}

Outputs linear_conv(Expansion& node) { return {linear_convolution(node, node.input(0))}; }

}  // namespace ridgeline::onnx
