// Reductions, and the positions of extremes.
#include <algorithm>
#include <array>
#include <limits>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

using Formula = Value* (*)(const Expansion& node, Value* x, const Sizes& axes);

template <const Op& op>
Value* plain(const Expansion& node, Value* x, const Sizes& axes) {
  return reduce_over(node, op, x->dtype() == DType::kBool ? node.cast(x, DType::kUint8) : x, axes);
}

// Integers stay exact; 16-bit floats would overflow or lose the small terms.
template <int p>
Value* power_sum(const Expansion& node, Value* x, const Sizes& axes) {
  return reduce_over(node, kReduceSum,
                     magnitude_power(node, is_float(x->dtype()) ? node.widen(x) : x, p), axes);
}

Value* length(const Expansion& node, Value* x, const Sizes& axes) {
  return root(node, power_sum<2>(node, node.widen(x), axes), 2);
}

Value* log_sum(const Expansion& node, Value* x, const Sizes& axes) {
  return node.apply(kLog, {reduce_over(node, kReduceSum, node.widen(x), axes)});
}

Value* log_sum_exp(const Expansion& node, Value* x, const Sizes& axes) {
  x = node.widen(x);
  // Taking out the peak keeps the exponentials in range; an infinite one would make NaN of them.
  Value* peak = reduce_over(node, kReduceMax, x, axes);
  Value* finite =
      node.apply(kLess, {node.apply(kAbs, {peak}), std::numeric_limits<double>::infinity()});
  Value* shift = node.apply(kWhere, {finite, peak, 0.0});
  return node.apply(kAdd,
                    {log_sum(node, node.apply(kExp, {node.apply(kSub, {x, shift})}), axes), shift});
}

Value* apply_keepdims(Expansion& node, Value* reduced, const Sizes& axes) {
  if (node.flag("keepdims", true)) return reduced;
  Shape shape;
  for (int axis = 0; axis < reduced->rank(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) shape.push_back(reduced->shape()[axis]);
  }
  return node.reshape(reduced, std::move(shape));
}

Outputs reduce_with(Expansion& node, Formula formula, int64_t axes_input_since) {
  Value* x = node.input(0);
  const Shape listed = node.list("axes", 1, axes_input_since).value_or(Shape{});
  Sizes axes = checked_axes(fixed_sizes(listed), x->rank());
  const bool none_means_none =
      node.opset() >= axes_input_since && node.flag("noop_with_empty_axes");
  if (axes.empty() && !none_means_none) axes = axis_range(0, x->rank());
  return {apply_keepdims(node, node.cast(formula(node, x, axes), x->dtype()), axes)};
}

template <Formula formula, int64_t axes_input_since = 18>
Outputs reduction(Expansion& node) {
  return reduce_with(node, formula, axes_input_since);
}

template <const Op& op>
Outputs global_pool(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 2, kMaxRank);
  return {reduce_over(node, op, x, axis_range(2, x->rank()))};
}

Outputs global_lp_pool(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 2, kMaxRank);
  const int64_t p = node.integer("p", 2);
  Value* sum = reduce_over(node, kReduceSum, magnitude_power(node, node.widen(x), p),
                           axis_range(2, x->rank()));
  return {node.cast(root(node, sum, p), x->dtype())};
}

template <const Op& op>
Outputs position(Expansion& node) {
  Value* x = node.input(0);
  const int64_t axis = checked_axis(node.integer("axis", 0), x->rank());
  const int64_t last = node.flag("select_last_index") ? 1 : 0;
  return {
      apply_keepdims(node, node.builder().add(op, {x}, {{"axis", axis}, {"last", last}}), {axis})};
}

template <const Op& op>
Outputs running_total(Expansion& node) {
  Value* x = node.input(0);
  const Sizes axes = checked_axes(
      &op == &kLogCumSumExp ? Sizes{node.integer("axis", 0)} : node.integers_of(node.input(1)),
      x->rank());
  if (axes.size() != 1) fail<ModelError>("it takes one axis, not {}", axes.size());
  return {node.builder().add(op, {x},
                             {{"axis", axes[0]},
                              {"exclusive", int64_t{node.flag("exclusive")}},
                              {"reverse", int64_t{node.flag("reverse")}}})};
}

constexpr auto kReductionsTable = std::to_array<Operator>({
    {"ArgMax", 1, position<kArgMax>},
    {"ArgMin", 1, position<kArgMin>},
    {"CumProd", 26, running_total<kCumProd>},
    {"CumSum", 11, running_total<kCumSum>},
    {"GlobalAveragePool", 1, global_pool<kReduceMean>},
    {"GlobalLpPool", 2, global_lp_pool},
    {"GlobalMaxPool", 1, global_pool<kReduceMax>},
    {"LogCumSumExp", 29, running_total<kLogCumSumExp>},
    {"ReduceL1", 1, reduction<power_sum<1>>},
    {"ReduceL2", 1, reduction<length>},
    {"ReduceLogSum", 1, reduction<log_sum>},
    {"ReduceLogSumExp", 1, reduction<log_sum_exp>},
    {"ReduceMax", 1, reduction<plain<kReduceMax>>},
    {"ReduceMean", 1, reduction<plain<kReduceMean>>},
    {"ReduceMin", 1, reduction<plain<kReduceMin>>},
    {"ReduceProd", 1, reduction<plain<kReduceProd>>},
    {"ReduceSum", 1, reduction<plain<kReduceSum>, 13>},
    {"ReduceSumSquare", 1, reduction<power_sum<2>>},
});

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionsTable; }

}  // namespace ridgeline::onnx
