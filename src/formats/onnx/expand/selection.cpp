// Operators that pick parts of a tensor, or put parts together.
#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ridgeline::onnx {
namespace {

// Whether a size counts as negative. One that could be either is assumed not to be.
bool is_negative(const Expansion& node, const Dim& dim) {
  if (dim.range().high < 0) return true;
  node.assume_at_most(0, dim);
  return false;
}

// The position that a Slice bound means on an axis of `size`, clamped to [low, high].
Dim clamp_bound(const Expansion& node, const Dim& bound, const Dim& size, const Dim& low,
                const Dim& high) {
  // Exporters write "to the end" as the extreme of a 32- or 64-bit integer.
  constexpr int64_t kFar = INT32_MAX;
  if (bound.is_constant() && (bound.constant() >= kFar || bound.constant() <= -kFar)) {
    const int64_t reach =
        std::abs(std::clamp(bound.constant(), -kMaxElements - 1, kMaxElements + 1));
    if (node.builder().assumptions().at_most(size, reach - 1)) {
      return bound.constant() > 0 ? high : min(low, high);
    }
  }
  return min(is_negative(node, bound) ? max(size + bound, low) : bound, high);
}

Outputs slice(Expansion& node) {
  Value* x = node.input(0);
  const std::optional<Shape> begins = node.list("starts", 1, 10);
  const std::optional<Shape> ends = node.list("ends", 2, 10);
  if (!begins || !ends) fail<ModelError>("its starts or ends are missing");
  const size_t count = begins->size();
  const std::optional<Shape> listed = node.list("axes", 3, 10);
  const Sizes axes = checked_axes(
      listed ? fixed_sizes(*listed) : axis_range(0, static_cast<int>(count)), x->rank());
  const Value* given = node.opset() >= 10 ? node.optional_input(4) : nullptr;
  const Sizes strides = given != nullptr ? node.integers_of(given) : Sizes(count, 1);
  if (ends->size() != count || axes.size() != count || strides.size() != count) {
    fail<ModelError>("its starts, ends, axes and steps differ in length");
  }

  Shape starts(x->rank(), 0);
  Shape sizes = x->shape();
  Sizes steps(x->rank(), 1);
  for (size_t i = 0; i < count; ++i) {
    const int64_t axis = axes[i];
    const Dim& size = x->shape()[axis];
    const int64_t step = std::clamp(strides[i], -kMaxElements, kMaxElements);
    if (step == 0) fail<ModelError>("a step is 0");
    const Dim last = step > 0 ? size : size - 1;
    const Dim start = clamp_bound(node, (*begins)[i], size, 0, last);
    const Dim end = clamp_bound(node, (*ends)[i], size, step > 0 ? 0 : -1, last);
    const Dim distance = step > 0 ? max(end, start) - start : start - min(end, start);
    sizes[axis] = ceil_div(distance, Dim(std::abs(step)));
    if (sizes[axis] != 0) starts[axis] = start;
    if (sizes[axis].range().high > 1) steps[axis] = step;
  }
  return {ops::slice(node.builder(), x, std::move(starts), std::move(sizes), std::move(steps))};
}

Shape split_sizes(Expansion& node, const Dim& total) {
  const auto count = static_cast<int64_t>(node.output_count());
  if (std::optional<Shape> sizes = node.list("split", 1, 13); sizes && !sizes->empty()) {
    return *sizes;
  }
  if (node.opset() < 18) return Shape(count, floor_div(total, count));
  if (node.integer("num_outputs") != count) {
    fail<ModelError>("its num_outputs is not the number of its outputs, {}", count);
  }
  Shape sizes(count, ceil_div(total, Dim(count)));
  sizes.back() = total - sizes[0] * (count - 1);
  return sizes;
}

Outputs split(Expansion& node) {
  Value* x = node.input(0);
  const int axis = checked_axis(node.integer("axis", 0), x->rank());
  const Dim& total = x->shape()[axis];
  const Shape sizes = split_sizes(node, total);
  Assumptions& assumptions = node.builder().assumptions();
  Shape starts{0};
  bool valid = sizes.size() == node.output_count();
  for (const Dim& size : sizes) {
    valid = valid && assumptions.at_most(0, size);
    starts.push_back(starts.back() + size);
  }
  if (!valid || !assumptions.equal(starts.back(), total)) {
    fail<ModelError>("the sizes {} do not split an axis of {} into {} parts", format_shape(sizes),
                     total.to_string(), node.output_count());
  }
  Outputs parts;
  parts.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    parts.push_back(ops::slice_axis(node.builder(), x, axis, starts[i], sizes[i]));
  }
  return parts;
}

Outputs concatenate(Expansion& node) {
  const int axis = checked_axis(node.integer("axis"), node.input(0)->rank());
  return {ops::concat(node.builder(), node.all_inputs(), axis)};
}

Value* pad_value(Expansion& node, DType dtype) {
  if (node.opset() < 11) return node.scalar(dtype, node.real("value", 0));
  Value* value = node.optional_input(2);
  return value != nullptr ? node.reshape(value, {}) : node.scalar(dtype, 0);
}

Value* crop(const Expansion& node, Value* x, const Shape& before, const Shape& after) {
  Shape sizes = x->shape();
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = sizes[axis] - before[axis] - after[axis];
  return ops::slice(node.builder(), x, before, std::move(sizes), Sizes(x->rank(), 1));
}

Outputs pad(Expansion& node) {
  Value* x = node.input(0);
  const int rank = x->rank();
  const std::optional<Shape> pads = node.list("pads", 1, 11);
  const Value* listed = node.opset() >= 18 ? node.optional_input(3) : nullptr;
  const Sizes axes =
      listed != nullptr ? checked_axes(node.integers_of(listed), rank) : axis_range(0, rank);
  if (!pads || pads->size() != 2 * axes.size()) {
    fail<ModelError>("it needs {} pads, two for each axis", 2 * axes.size());
  }
  const Shape none(rank, 0);
  std::array added{none, none};  // Before and after.
  std::array removed{none, none};
  for (size_t i = 0; i < pads->size(); ++i) {
    const Dim& size = (*pads)[i];
    const bool negative = is_negative(node, size);
    (negative ? removed : added)[i / axes.size()][axes[i % axes.size()]] =
        negative ? size * -1 : size;
  }
  const std::string mode(node.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  Value* value = pad_value(node, x->dtype());
  // A crop may reach into constant padding. The other modes repeat what the crop has left.
  if (mode != "constant") x = crop(node, x, removed[0], removed[1]);
  if (added[0] != none || added[1] != none) {
    x = node.builder().add(ops::kPad, {x, value},
                           {{"before", added[0]}, {"after", added[1]}, {"mode", mode}});
  }
  return {mode == "constant" ? crop(node, x, removed[0], removed[1]) : x};
}

template <const Op& op>
Outputs gather(Expansion& node) {
  const int64_t axis = checked_axis(node.integer("axis", 0), node.input(0)->rank());
  return {node.builder().add(op, {node.input(0), node.input(1)}, {{"axis", axis}})};
}

Outputs gather_nd(Expansion& node) {
  expect_rank(node.input(1), 1, kMaxRank);
  fixed_sizes({node.input(1)->shape().back()});  // It decides the result's rank.
  return {node.builder().add(ops::kGatherND, {node.input(0), node.input(1)},
                             {{"batch_dims", node.integer("batch_dims", 0)}})};
}

Outputs triangle(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 2, kMaxRank);
  Value* given = node.optional_input(1);
  Value* k = given != nullptr ? node.reshape(given, {}) : node.scalar(DType::kInt64, 0);
  Value* diagonal = diagonals(node, x->shape()[x->rank() - 2], x->shape().back());
  Value* kept = node.flag("upper", true) ? node.apply(ops::kLessOrEqual, {k, diagonal})
                                         : node.apply(ops::kLessOrEqual, {diagonal, k});
  return {node.apply(ops::kWhere, {kept, x, 0.0})};
}

constexpr auto kSelectionTable = std::to_array<Operator>({
    {"Concat", 4, concatenate},
    {"Gather", 1, gather<ops::kGather>},
    {"GatherElements", 11, gather<ops::kGatherElements>},
    {"GatherND", 11, gather_nd},
    {"Pad", 2, pad},
    {"Slice", 1, slice},
    {"Split", 2, split},
    {"Trilu", 14, triangle},
});

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionTable; }

}  // namespace ridgeline::onnx
