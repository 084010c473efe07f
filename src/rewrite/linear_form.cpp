#include "rewrite/linear_form.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "ops/elementwise.h"
#include "ops/sources.h"
#include "rewrite/match.h"

namespace ridgeline::rewriting {
namespace {

// Operators between a value and its ranges. The bound keeps the search's cost constant.
constexpr int kMaxDepth = 6;

// Larger coefficients could wrap around in a run, which a form does not.
constexpr int64_t kMaxCoefficient = int64_t{1} << 24;

bool is_modest(const Dim& dim) {
  const Range range = dim.range();
  return range.low < kMaxCoefficient && range.high > -kMaxCoefficient;
}

LinearForm flat(const Dim& value, size_t rank) { return {value, Shape(rank, 0)}; }

bool is_flat(const LinearForm& form) {
  return std::ranges::all_of(form.steps, [](const Dim& step) { return step == 0; });
}

std::optional<LinearForm> form_of_table(const Sizes& values, const Sizes& shape) {
  if (values.empty() || !std::ranges::all_of(values, is_modest)) return std::nullopt;
  const Sizes strides = row_major_strides(shape);
  Sizes steps(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) steps[axis] = values[strides[axis]] - values[0];
  }
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    int64_t expected = values[0];
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      expected += i / strides[axis] % shape[axis] * steps[axis];
    }
    if (values[i] != expected) return std::nullopt;
  }
  return LinearForm{values[0], to_shape(steps)};
}

std::optional<LinearForm> broadcast_form(std::optional<LinearForm> form, const Shape& from,
                                         const Shape& to) {
  if (!form) return std::nullopt;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) form->steps[axis] = 0;
  }
  if (!is_modest(form->offset) || !std::ranges::all_of(form->steps, is_modest)) return std::nullopt;
  form->steps.insert(form->steps.begin(), to.size() - from.size(), 0);
  return form;
}

// NOLINTBEGIN(misc-no-recursion): kMaxDepth bounds it.
std::optional<LinearForm> form_within(const Value* value, const Shape& shape, int depth);

std::optional<LinearForm> form_of_arithmetic(const Node& node, int depth) {
  const Shape& shape = node.output()->shape();
  const std::optional<LinearForm> a = form_within(node.inputs[0], shape, depth);
  const std::optional<LinearForm> b = a ? form_within(node.inputs[1], shape, depth) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (!node.is(ops::kMul)) return add_scaled(*a, *b, node.is(ops::kAdd) ? 1 : -1);
  if (is_flat(*b)) return add_scaled(flat(0, shape.size()), *a, b->offset);
  if (is_flat(*a)) return add_scaled(flat(0, shape.size()), *b, a->offset);
  return std::nullopt;
}

std::optional<LinearForm> own_form(const Value& value, int depth) {
  if (value.elements && value.elements->size() == 1) {
    return flat(value.elements->front(), value.shape().size());
  }
  if (value.is_constant() && value.constant->is_cheap()) {
    return form_of_table(to_integers(value.constant->evaluate()), value.constant->shape());
  }
  const Node* node = value.producer;
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->is(ops::kIota)) {
    const Shape& range = node->attributes.dims("range");
    return LinearForm{range[0], {range[1]}};
  }
  if (node->op->view != nullptr) {
    // A view moves a form as it moves strides.
    const auto input = form_within(node->inputs[0], node->inputs[0]->shape(), depth - 1);
    return input ? node->op->view(*node, *input) : std::nullopt;
  }
  const bool linear = node->is(ops::kAdd) || node->is(ops::kSub) || node->is(ops::kMul);
  return linear ? form_of_arithmetic(*node, depth - 1) : std::nullopt;
}

std::optional<LinearForm> form_within(const Value* value, const Shape& shape, int depth) {
  if (value->dtype() != DType::kInt64) return std::nullopt;
  return broadcast_form(own_form(*value, depth), value->shape(), shape);
}

std::optional<LinearForm> margin_within(const Value* condition, const Shape& shape, int depth) {
  const Node* node = condition->producer;
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->op->view != nullptr) {
    const auto input = margin_within(node->inputs[0], node->inputs[0]->shape(), depth - 1);
    if (!input) return std::nullopt;
    return broadcast_form(node->op->view(*node, *input), condition->shape(), shape);
  }
  if (node->is(ops::kNot)) {
    const std::optional<LinearForm> margin = margin_within(node->inputs[0], shape, depth - 1);
    return margin ? std::optional(negated_margin(*margin)) : std::nullopt;
  }
  if (!node->is(ops::kLess) && !node->is(ops::kLessOrEqual)) return std::nullopt;
  const std::optional<LinearForm> a = linear_form(node->inputs[0], shape);
  const std::optional<LinearForm> b = a ? linear_form(node->inputs[1], shape) : std::nullopt;
  if (!a || !b) return std::nullopt;
  return node->is(ops::kLess) ? negated_margin(add_scaled(*a, *b, -1)) : add_scaled(*b, *a, -1);
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<LinearForm> linear_form(const Value* value, const Shape& shape) {
  return form_within(value, shape, kMaxDepth);
}

std::optional<LinearForm> column_form(const Constant& constant, int64_t column) {
  if (!constant.is_cheap()) return std::nullopt;
  const Sizes all = to_integers(constant.evaluate());
  Sizes shape = constant.shape();
  const int64_t width = std::exchange(shape.back(), 1);
  Sizes values;
  for (int64_t i = column; i < std::ssize(all); i += width) values.push_back(all[i]);
  return form_of_table(values, shape);
}

std::optional<LinearForm> margin_of(const Value* condition, const Shape& shape) {
  return margin_within(condition, shape, kMaxDepth);
}

LinearForm negated_margin(const LinearForm& margin) {
  return add_scaled(flat(-1, margin.steps.size()), margin, -1);
}

LinearForm add_scaled(LinearForm a, const LinearForm& b, const Dim& factor) {
  a.offset = a.offset + b.offset * factor;
  for (size_t i = 0; i < a.steps.size(); ++i) a.steps[i] = a.steps[i] + b.steps[i] * factor;
  return a;
}

bool same_form(const LinearForm& a, const LinearForm& b, const Shape& shape) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && a.steps[i] != b.steps[i]) return false;
  }
  return a.offset == b.offset;
}

bool is_never_negative(const LinearForm& form, const Shape& shape) {
  Dim least = form.offset;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (always_at_most(0, form.steps[i])) continue;
    if (!always_at_most(form.steps[i], 0)) return false;
    least = least + form.steps[i] * (shape[i] - 1);
  }
  return always_at_most(0, least);
}

}  // namespace ridgeline::rewriting
