#include "formats/onnx/expand/axes.h"

#include "base/fail.h"
#include "formats/onnx/expand/formulas.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/sources.h"

namespace ridgeline::onnx {

Value* permute(const Expansion& node, Value* x, Sizes perm) {
  return ops::transpose(node.builder(), x, std::move(perm));
}

Value* move_axis(const Expansion& node, Value* x, int from, int to) {
  Sizes perm = axis_range(0, x->rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return permute(node, x, std::move(perm));
}

Value* replace_axes(const Expansion& node, Value* x, int begin, int end, const Shape& sizes) {
  Shape shape = x->shape();
  shape.insert(shape.erase(shape.begin() + begin, shape.begin() + end), sizes.begin(), sizes.end());
  return node.reshape(x, std::move(shape));
}

Value* insert_axis(const Expansion& node, Value* x, int axis) {
  return replace_axes(node, x, axis, axis, {1});
}

Value* split_axis(const Expansion& node, Value* x, int axis, const Dim& count) {
  const Dim& size = x->shape()[axis];
  if (count == 0 || !node.builder().assumptions().equal(floor_div(size, count) * count, size)) {
    fail<ModelError>("the size {} is not a multiple of {}", size.to_string(), count.to_string());
  }
  return replace_axes(node, x, axis, axis + 1, {count, floor_div(size, count)});
}

Value* join_axes(const Expansion& node, Value* x, int axis) {
  return replace_axes(node, x, axis, axis + 2, {x->shape()[axis] * x->shape()[axis + 1]});
}

Value* repeat_each(const Expansion& node, Value* x, int axis, const Dim& count) {
  if (count == 1) return x;
  x = insert_axis(node, x, axis + 1);
  Shape shape = x->shape();
  shape[axis + 1] = count;
  return join_axes(node, node.fill(x, std::move(shape)), axis);
}

Value* part_of(const Expansion& node, Value* x, int axis, const Dim& start, const Dim& size) {
  return ops::slice_axis(node.builder(), x, axis, start, size);
}

Value* reversed(const Expansion& node, Value* x, int axis) {
  Shape starts(x->rank(), 0);
  Sizes steps(x->rank(), 1);
  starts[axis] = x->shape()[axis] - 1;
  steps[axis] = -1;
  return ops::slice(node.builder(), x, std::move(starts), x->shape(), std::move(steps));
}

Value* pad_axis(const Expansion& node, Value* x, int axis, const Dim& before, const Dim& after,
                double value) {
  if (before == 0 && after == 0) return x;
  Shape leading(x->rank(), 0);
  Shape trailing(x->rank(), 0);
  leading[axis] = before;
  trailing[axis] = after;
  return node.builder().add(
      ops::kPad, {x, node.scalar(x->dtype(), value)},
      {{"before", leading}, {"after", trailing}, {"mode", std::string("constant")}});
}

Value* fit_axis(const Expansion& node, Value* x, int axis, const Dim& size, double value) {
  const Dim kept = min(x->shape()[axis], size);
  return pad_axis(node, part_of(node, x, axis, 0, kept), axis, 0, size - kept, value);
}

Value* stack(const Expansion& node, std::vector<Value*> parts, Shape shape) {
  const auto last = static_cast<int>(shape.size());
  shape.emplace_back(1);
  for (Value*& part : parts) part = node.fill(insert_axis(node, part, part->rank()), shape);
  return ops::concat(node.builder(), std::move(parts), last);
}

Value* pick(const Expansion& node, Value* x, int axis, Value* indices) {
  return node.builder().add(ops::kGather, {x, indices}, {{"axis", int64_t{axis}}});
}

Value* size_value(const Expansion& node, const Dim& size, DType dtype) {
  return node.cast(ops::dims(node.builder(), {size}, {}), dtype);
}

Dim size_in(const Expansion& node, const Value* operand, int64_t least) {
  const Shape sizes = node.dims_of(operand);
  if (sizes.size() != 1 || !node.builder().assumptions().at_most(least, sizes[0])) {
    fail<ModelError>("its operand '{}' is {}, but must be one size of at least {}",
                     operand->label(), format_shape(sizes), least);
  }
  return sizes[0];
}

Value* along(const Expansion& node, Value* vector, const Dim& count, int axis, int rank) {
  node.expect_shape(vector, {count});
  return replace_axes(node, vector, 1, 1, Shape(rank - 1 - axis, 1));
}

}  // namespace ridgeline::onnx
