// The canonical form of operators that only move elements: none that does nothing, and no two of a
// kind in a row.
#include "ops/movement.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

Value* drop_idle_move(Builder& /*builder*/, const Node& node) {
  if (node.inputs.empty()) return nullptr;
  const auto all_are = [](const auto& list, int64_t value) {
    return std::ranges::all_of(list, [&](const auto& entry) { return entry == value; });
  };
  const Attributes& attributes = node.attributes;
  const bool keeps_order =
      node.is(ops::kReshape) || node.is(ops::kBroadcast) || node.is(ops::kPad) ||
      (node.is(ops::kConcat) && node.inputs.size() == 1) ||
      (node.is(ops::kTranspose) && std::ranges::is_sorted(attributes.integers("perm"))) ||
      (node.is(ops::kSlice) && all_are(attributes.integers("steps"), 1) &&
       all_are(attributes.dims("starts"), 0));
  return keeps_order && node.inputs[0]->type == node.output()->type ? node.inputs[0] : nullptr;
}

// The producer of the node's input, if both apply `op`.
const Node* repeated(const Node& node, const Op& op) {
  return node.is(op) ? made_by(node.inputs[0], op) : nullptr;
}

Value* merge_reshapes(Builder& builder, const Node& node) {
  const Node* first = repeated(node, ops::kReshape);
  if (first == nullptr) return nullptr;
  return ops::reshape(builder, first->inputs[0], node.output()->shape());
}

Value* merge_broadcasts(Builder& builder, const Node& node) {
  const Node* first = repeated(node, ops::kBroadcast);
  if (first == nullptr) return nullptr;
  return ops::broadcast(builder, first->inputs[0], node.output()->shape());
}

Value* merge_transposes(Builder& builder, const Node& node) {
  const Node* first = repeated(node, ops::kTranspose);
  if (first == nullptr) return nullptr;
  Sizes perm = node.attributes.integers("perm");
  for (int64_t& axis : perm) axis = first->attributes.integers("perm")[axis];
  return ops::transpose(builder, first->inputs[0], std::move(perm));
}

Value* merge_slices(Builder& builder, const Node& node) {
  const Node* first = repeated(node, ops::kSlice);
  if (first == nullptr) return nullptr;
  const Shape& sizes = node.output()->shape();
  Shape starts = first->attributes.dims("starts");
  Sizes steps = first->attributes.integers("steps");
  for (size_t i = 0; i < sizes.size(); ++i) {
    // The start of an empty slice can lie anywhere, and the step of a single element be anything.
    if (sizes[i].range().low < 1) return nullptr;
    starts[i] = starts[i] + node.attributes.dims("starts")[i] * steps[i];
    if (__builtin_mul_overflow(steps[i], node.attributes.integers("steps")[i], &steps[i])) {
      return nullptr;
    }
  }
  return ops::slice(builder, first->inputs[0], std::move(starts), sizes, std::move(steps));
}

// The axes from outermost to innermost, if the strides are those of a dense tensor in some order.
// Axes of size 1 keep their places.
std::optional<Sizes> dense_order(const Shape& shape, const Strides& strides) {
  Sizes order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  Dim step = 1;
  for (auto place = order.rbegin(); place != order.rend(); ++place) {
    if (shape[*place] == 1) continue;
    const auto next = std::find_if(place, order.rend(), [&](int64_t axis) {
      return shape[axis] != 1 && strides.steps[axis] == step;
    });
    if (next == order.rend()) return std::nullopt;
    std::iter_swap(place, next);
    step = step * shape[*place];
  }
  return order;
}

// Reshape, Transpose, Reshape, where the last only splits or joins what the Transpose kept
// together, is Reshape, Transpose. Exporters spell the transpose of attention's keys so.
Value* merge_reshapes_around_transpose(Builder& builder, const Node& node) {
  if (!node.is(ops::kReshape)) return nullptr;
  const Node* transpose = made_by(node.inputs[0], ops::kTranspose);
  if (transpose == nullptr) return nullptr;
  const Node* first = made_by(transpose->inputs[0], ops::kReshape);
  const Shape& shape = node.output()->shape();
  if (first == nullptr || std::ranges::count(shape, 0) > 0) return nullptr;

  std::optional<Strides> strides = ops::dense_strides(first->output()->shape());
  for (const Node* view : {transpose, &node}) {
    if (strides) strides = view->op->view(*view, *strides);
  }
  const std::optional<Sizes> order = strides ? dense_order(shape, *strides) : std::nullopt;
  if (!order) return nullptr;
  Shape stored(shape.size());
  Sizes perm(shape.size());
  for (int place = 0; place < std::ssize(shape); ++place) {
    stored[place] = shape[(*order)[place]];
    perm[(*order)[place]] = place;
  }
  return ops::transpose(builder, ops::reshape(builder, first->inputs[0], stored), perm);
}

constexpr std::array kMovementRules{
    Rule{"drop_idle_move", drop_idle_move},
    Rule{"merge_reshapes", merge_reshapes},
    Rule{"merge_broadcasts", merge_broadcasts},
    Rule{"merge_transposes", merge_transposes},
    Rule{"merge_slices", merge_slices},
    Rule{"merge_reshapes_around_transpose", merge_reshapes_around_transpose},
};

}  // namespace

std::span<const Rule> movement_rules() { return kMovementRules; }

}  // namespace ridgeline::rewriting
