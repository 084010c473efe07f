// Operators that give the same elements another shape or order, or repeat them.
#include <algorithm>
#include <array>

#include "base/fail.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ridgeline::onnx {
namespace {

// The size that makes `shape`, which has 1 in its place, hold as many elements as x.
Dim remaining_size(const Value* x, const Shape& shape, const Shape& requested) {
  const Dim total = product(x->shape());
  const Dim known = product(shape);
  if (const std::optional<Dim> size = exact_div(total, known)) return *size;
  if (known == 0 || (total.is_constant() && known.is_constant())) {
    fail<ModelError>("{} elements do not fit the shape {}", total.to_string(),
                     format_shape(requested));
  }
  return floor_div(total, known);  // The shape rule assumes that nothing is left over.
}

Outputs reshape(Expansion& node) {
  Value* x = node.input(0);
  const Shape requested = node.dims_of(node.input(1));
  const bool zero_copies = !node.flag("allowzero");
  Shape shape = requested;
  std::optional<size_t> open;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& size = shape[axis];
    if (!size.is_constant()) {
      node.assume_at_most(zero_copies ? 1 : 0, size);
    } else if (size == -1 && !open) {
      open = axis;
      size = 1;
    } else if (size == 0 && zero_copies && axis < x->shape().size()) {
      size = x->shape()[axis];
    } else if (size.constant() < (zero_copies ? 1 : 0)) {
      fail<ModelError>("entry {} of the shape {} is not valid", axis, format_shape(requested));
    }
  }
  if (open) shape[*open] = remaining_size(x, shape, requested);
  return {node.reshape(x, std::move(shape))};
}

Outputs flatten(Expansion& node) {
  Value* x = node.input(0);
  const int64_t given = node.integer("axis", 1);
  const int axis = given == x->rank() ? x->rank() : checked_axis(given, x->rank());
  return {node.reshape(
      x, {product(axes_between(x, 0, axis)), product(axes_between(x, axis, x->rank()))})};
}

Outputs squeeze(Expansion& node) {
  Value* x = node.input(0);
  const Sizes axes =
      checked_axes(fixed_sizes(node.list("axes", 1, 13).value_or(Shape{})), x->rank());
  Shape shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = x->shape()[axis];
    if (std::ranges::find(axes, axis) != axes.end()) {
      if (!node.builder().assumptions().equal(size, 1)) {
        fail<ModelError>("axis {} has size {}, not 1", axis, size.to_string());
      }
    } else if (!axes.empty() || size != 1) {
      if (axes.empty() && !size.is_constant()) node.assume_at_most(2, size);
      shape.push_back(size);
    }
  }
  return {node.reshape(x, std::move(shape))};
}

Outputs unsqueeze(Expansion& node) {
  Value* x = node.input(0);
  const std::optional<Shape> listed = node.list("axes", 1, 13);
  if (!listed) fail<ModelError>("its axes are missing");
  Sizes axes = checked_axes(fixed_sizes(*listed), x->rank() + static_cast<int>(listed->size()));
  std::ranges::sort(axes);
  Shape shape = x->shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {node.reshape(x, std::move(shape))};
}

Outputs transpose(Expansion& node) {
  Value* x = node.input(0);
  Sizes reversed = axis_range(0, x->rank());
  std::ranges::reverse(reversed);
  Sizes perm = checked_axes(node.integers("perm").value_or(reversed), x->rank());
  if (perm.size() != reversed.size()) {
    fail<ModelError>("its perm {} does not list every axis", format_sizes(perm));
  }
  return {ops::transpose(node.builder(), x, std::move(perm))};
}

Outputs expand(Expansion& node) {
  Value* x = node.input(0);
  const Shape requested = node.dims_of(node.input(1));
  return {node.fill(x, ops::broadcast_shapes(x->shape(), requested, node.builder().assumptions()))};
}

// Each repeated axis gets a new one ahead of it to broadcast along, and then absorbs it.
Outputs tile(Expansion& node) {
  Value* x = node.input(0);
  const Shape repeats = node.dims_of(node.input(1));
  if (repeats.size() != x->shape().size()) {
    fail<ModelError>("its repeats {} do not have one entry for each axis", format_shape(repeats));
  }
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    const Dim& size = x->shape()[axis];
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(size);
    repeated.push_back(size);
    merged.push_back(repeats[axis] * size);
  }
  return {node.reshape(node.fill(node.reshape(x, spaced), repeated), merged)};
}

Value* shuffle(const Expansion& node, Value* x, Shape split, Sizes perm, Shape merged) {
  Value* moved = ops::transpose(node.builder(), node.reshape(x, std::move(split)), std::move(perm));
  return node.reshape(moved, std::move(merged));
}

Dim read_block(Expansion& node) {
  expect_rank(node.input(0), 4, 4);
  const int64_t block = node.integer("blocksize");
  if (block < 1) fail<ModelError>("its blocksize is {}, but must be positive", block);
  return block;
}

Dim blocks_in(const Expansion& node, const Dim& size, const Dim& block) {
  Dim count = floor_div(size, block);
  if (!node.builder().assumptions().equal(count * block, size)) {
    fail<ModelError>("the size {} is not a multiple of {}", size.to_string(), block.to_string());
  }
  return count;
}

Outputs depth_to_space(Expansion& node) {
  const Dim block = read_block(node);
  Value* x = node.input(0);
  const Shape& in = x->shape();
  const Dim depth = blocks_in(node, in[1], block * block);
  const Shape out{in[0], depth, in[2] * block, in[3] * block};
  if (node.choice("mode", {"DCR", "CRD"}) == "DCR") {
    return {shuffle(node, x, {in[0], block, block, depth, in[2], in[3]}, {0, 3, 4, 1, 5, 2}, out)};
  }
  return {shuffle(node, x, {in[0], depth, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, out)};
}

Outputs space_to_depth(Expansion& node) {
  const Dim block = read_block(node);
  Value* x = node.input(0);
  const Shape& in = x->shape();
  const Dim height = blocks_in(node, in[2], block);
  const Dim width = blocks_in(node, in[3], block);
  const bool depth_last = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return {shuffle(node, x, {in[0], in[1], height, block, width, block},
                  depth_last ? Sizes{0, 3, 5, 1, 2, 4} : Sizes{0, 1, 3, 5, 2, 4},
                  {in[0], in[1] * block * block, height, width})};
}

constexpr auto kShapesTable = std::to_array<Operator>({
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 8, expand},
    {"Flatten", 1, flatten},
    {"Reshape", 5, reshape},
    {"SpaceToDepth", 1, space_to_depth},
    {"Squeeze", 1, squeeze},
    {"Tile", 6, tile},
    {"Transpose", 1, transpose},
    {"Unsqueeze", 1, unsqueeze},
});

}  // namespace

std::span<const Operator> shape_operators() { return kShapesTable; }

}  // namespace ridgeline::onnx
