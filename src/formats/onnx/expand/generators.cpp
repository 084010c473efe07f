// Operators that make a tensor from attributes, sizes or positions.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/sources.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

Value* integer_scalar(const Expansion& node, int64_t value) {
  return node.builder().constant(Tensor::of<int64_t>({}, {value}));
}

Outputs constant(Expansion& node) {
  Builder& builder = node.builder();
  if (Constant::Pointer tensor = node.tensor("value")) return {builder.constant(std::move(tensor))};
  if (node.has("value_int")) return {integer_scalar(node, node.integer("value_int"))};
  if (node.has("value_float")) return {node.scalar(DType::kFloat32, node.real("value_float"))};
  if (const auto values = node.integers("value_ints")) {
    return {builder.constant(Tensor::of({std::ssize(*values)}, *values))};
  }
  if (const auto values = node.reals("value_floats")) {
    return {builder.constant(from_doubles(DType::kFloat32, {std::ssize(*values)}, *values))};
  }
  fail<UnsupportedError>(
      "it has no dense numeric value; strings and sparse tensors are not supported");
}

Outputs constant_of_shape(Expansion& node) {
  const Constant::Pointer given = node.tensor("value");
  if (given && given->size() != 1) fail<ModelError>("its value must have one element");
  Value* element = given ? node.builder().constant(given->evaluate().reshaped({}))
                         : node.scalar(DType::kFloat32, 0);
  return {node.fill(element, node.dims_of(node.input(0)))};
}

Outputs shape(Expansion& node) {
  const Value* x = node.input(0);
  const int64_t rank = x->rank();
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = node.integer(name, fallback);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound("start", 0);
  const int end = std::max(bound("end", rank), start);
  return {dims(node.builder(), axes_between(x, start, end), {end - start})};
}

Outputs size(Expansion& node) {
  return {dims(node.builder(), {product(node.input(0)->shape())}, {})};
}

// The whole number that a scalar is known to hold, also if it is a size cast to a float.
std::optional<Dim> whole_number(const Value* value) {
  if (const std::optional<double> number = scalar_of(*value); number && is_float(value->dtype())) {
    if (std::trunc(*number) != *number || std::abs(*number) > kMaxElements) return std::nullopt;
    return static_cast<int64_t>(*number);
  }
  if (!value->elements && dtype_bits(value->dtype()) >= 32 && value->producer != nullptr &&
      value->producer->is(kCast) && is_float(value->dtype())) {
    value = value->producer->inputs[0];
  }
  if (!value->elements || value->elements->size() != 1) return std::nullopt;
  return value->elements->front();
}

Dim checked_length(double length) {
  if (!(length <= kMaxElements)) fail<ModelError>("it would have {} elements", length);
  return static_cast<int64_t>(std::max(length, 0.0));
}

Outputs range(Expansion& node) {
  node.ignore("stash_type");  // Every element is computed in float64.
  const DType dtype = node.input(0)->dtype();
  const std::optional<Dim> start = whole_number(node.input(0));
  const std::optional<Dim> limit = whole_number(node.input(1));
  const std::optional<Dim> step = whole_number(node.input(2));
  if (step == Dim(0)) fail<ModelError>("its step is 0");
  if (start && limit && step) {
    const Dim count = max(ceil_div(*limit - *start, *step), 0);
    return {node.cast(iota(node.builder(), *start, *step, count), dtype)};
  }
  const double first = node.number_of(node.input(0));
  const double delta = node.number_of(node.input(2));
  const Dim count = checked_length(std::ceil((node.number_of(node.input(1)) - first) / delta));
  Value* offsets = node.apply(kMul, {node.cast(positions(node, count, 0), DType::kFloat64), delta});
  return {node.cast(node.apply(kAdd, {offsets, first}), dtype)};
}

Outputs eye_like(Expansion& node) {
  const Value* x = node.input(0);
  expect_rank(x, 2, 2);
  Value* ones = node.apply(kEqual, {diagonals(node, x->shape()[0], x->shape()[1]),
                                    integer_scalar(node, node.integer("k", 0))});
  return {node.cast(ones, node.dtype("dtype", x->dtype()))};
}

Outputs one_hot(Expansion& node) {
  Value* indices = node.cast(node.input(0), DType::kInt64);
  const int axis = checked_axis(node.integer("axis", -1), indices->rank() + 1);
  const std::optional<Dim> known = whole_number(node.input(1));
  const Dim depth = known ? *known : checked_length(node.number_of(node.input(1)));
  if (node.opset() >= 11) {
    Value* wrapped = node.apply(kAdd, {indices, dims(node.builder(), {depth}, {})});
    indices = node.apply(kWhere, {node.apply(kLess, {indices, 0.0}), wrapped, indices});
  }
  Shape spaced = indices->shape();
  spaced.insert(spaced.begin() + axis, 1);
  Value* hot = node.apply(
      kEqual, {node.reshape(indices, spaced), positions(node, depth, indices->rank() - axis)});
  Value* values = node.reshape(node.input(2), {2});
  return {node.apply(kWhere, {hot, slice_axis(node.builder(), values, 0, 1, 1),
                              slice_axis(node.builder(), values, 0, 0, 1)})};
}

constexpr auto kGeneratorsTable = std::to_array<Operator>({
    {"Constant", 1, constant},
    {"ConstantOfShape", 9, constant_of_shape},
    {"EyeLike", 9, eye_like},
    {"OneHot", 9, one_hot},
    {"Range", 11, range},
    {"Shape", 1, shape},
    {"Size", 1, size},
});

}  // namespace

std::span<const Operator> generator_operators() { return kGeneratorsTable; }

}  // namespace ridgeline::onnx
