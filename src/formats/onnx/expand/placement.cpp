// Operators that put elements at places which indices or lengths choose, or that rank them.
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/reduce.h"
#include "ops/scatter.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

template <const Op& op>
Outputs scatter(Expansion& node) {
  Attributes attributes{
      {"reduction",
       std::string(node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}))}};
  if (&op == &kScatterElements) {
    attributes.set("axis", int64_t{checked_axis(node.integer("axis", 0), node.input(0)->rank())});
  } else {
    expect_rank(node.input(1), 1, kMaxRank);
    fixed_sizes({node.input(1)->shape().back()});  // It decides the rank of the updates.
  }
  return {
      node.builder().add(op, {node.input(0), node.input(1), node.input(2)}, std::move(attributes))};
}

Outputs tensor_scatter(Expansion& node) {
  Value* cache = node.input(0);
  Value* update = node.input(1);
  expect_rank(update, cache->rank(), cache->rank());
  const int axis = checked_axis(node.integer("axis", -2), cache->rank());
  if (axis == 0) fail<ModelError>("its axis is that of the batch");
  const Shape rows = axes_between(update, 0, axis + 1);
  std::vector<Value*> coordinates(rows.size());
  for (int i = 0; i <= axis; ++i) {
    coordinates[i] = positions(node, rows[i], axis - i);
    if (i < axis && !node.builder().assumptions().equal(rows[i], cache->shape()[i])) {
      fail<ModelError>("its cache and update differ on axis {}", i);
    }
  }
  Value*& place = coordinates.back();
  if (Value* starts = node.optional_input(2)) {
    place = node.apply(kAdd, {place, along(node, starts, rows[0], 0, axis + 1)});
  }
  if (node.choice("mode", {"linear", "circular"}) == "circular") {
    place = node.apply(kMod, {place, size_value(node, cache->shape()[axis])});
  }
  return {node.call("ScatterND", {cache, stack(node, coordinates, rows), update})};
}

Outputs reverse_sequence(Expansion& node) {
  expect_rank(node.input(0), 2, kMaxRank);
  const int64_t batch_axis = node.integer("batch_axis", 1);
  if ((batch_axis != 0 && batch_axis != 1) || node.integer("time_axis", 0) != 1 - batch_axis) {
    fail<ModelError>("its batch_axis and time_axis must be 0 and 1, in either order");
  }
  Value* x = move_axis(node, node.input(0), static_cast<int>(batch_axis), 0);
  Value* last = node.apply(kSub, {along(node, node.input(1), x->shape()[0], 0, 2), 1.0});
  Value* step = positions(node, x->shape()[1], 0);
  Value* source =
      node.apply(kWhere, {node.apply(kLess, {last, step}), step, node.apply(kSub, {last, step})});
  Value* result = node.builder().add(kGatherND, {x, insert_axis(node, source, 2)},
                                     {{"batch_dims", int64_t{1}}});
  return {move_axis(node, result, 0, static_cast<int>(batch_axis))};
}

Outputs center_crop_pad(Expansion& node) {
  Value* x = node.input(0);
  const Sizes axes =
      checked_axes(node.integers("axes").value_or(axis_range(0, x->rank())), x->rank());
  const Shape sizes = node.dims_of(node.input(1));
  if (sizes.size() != axes.size())
    fail<ModelError>("it needs a size for each of {} axes", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const Dim kept = min(x->shape()[axis], sizes[i]);
    const Dim before = floor_div(sizes[i] - kept, 2);
    x = part_of(node, x, axis, floor_div(x->shape()[axis] - kept, 2), kept);
    x = pad_axis(node, x, axis, before, sizes[i] - kept - before);
  }
  return {x};
}

Outputs top_k(Expansion& node) {
  Value* x = node.input(0);
  const int64_t axis = checked_axis(node.integer("axis", -1), x->rank());
  const Dim count = node.opset() < 10 ? node.integer("k") : size_in(node, node.input(1), 0);
  node.ignore("sorted");  // Any order will do without it.
  Value* indices = node.builder().add(
      kTopIndices, {x},
      {{"axis", axis}, {"count", Shape{count}}, {"largest", int64_t{node.flag("largest", true)}}});
  return {node.builder().add(kGatherElements, {x, indices}, {{"axis", axis}}), indices};
}

constexpr auto kPlacementTable = std::to_array<Operator>({
    {"CenterCropPad", 18, center_crop_pad},
    {"ReverseSequence", 10, reverse_sequence},
    {"Scatter", 9, scatter<kScatterElements>},
    {"ScatterElements", 11, scatter<kScatterElements>},
    {"ScatterND", 11, scatter<kScatterND>},
    {"TensorScatter", 24, tensor_scatter},
    {"TopK", 1, top_k},
});

}  // namespace

std::span<const Operator> placement_operators() { return kPlacementTable; }

}  // namespace ridgeline::onnx
