#include "rewrite/rotary.h"

#include <algorithm>
#include <array>

#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "rewrite/match.h"

namespace ridgeline::rewriting {
namespace {

// A function, a scale, a cast and a few views lie between the angles and their use.
constexpr int kMaxAngleSteps = 8;

// Whether the second half of the last axis repeats the first.
bool has_equal_halves(const Value* value) {
  for (int step = 0; step < kMaxAngleSteps && value->producer != nullptr && value->rank() > 0;
       ++step) {
    const Node& node = *value->producer;
    if (node.is(ops::kConcat)) {
      return node.inputs.size() == 2 && node.inputs[0] == node.inputs[1] &&
             node.attributes.integer("axis") == value->rank() - 1;
    }
    if (const std::optional<Scaled> scaled = as_scaled(value)) {
      value = scaled->x;
      continue;
    }
    const bool keeps_rows = node.is(ops::kReshape) || node.is(ops::kBroadcast) ||
                            (node.op->is_elementwise() && node.inputs.size() == 1);
    if (!keeps_rows || node.inputs[0]->rank() == 0 ||
        node.inputs[0]->shape().back() != value->shape().back()) {
      return false;
    }
    value = node.inputs[0];
  }
  return false;
}

// x, if `value` is the first or second half of its last axis.
Value* halved(const Value* value, int half) {
  const Node* slice = made_by(value, ops::kSlice);
  if (slice == nullptr || value->rank() == 0) return nullptr;
  Shape whole = value->shape();
  Shape starts(whole.size(), 0);
  starts.back() = whole.back() * half;
  whole.back() = whole.back() * 2;
  const bool matches = slice->inputs[0]->shape() == whole &&
                       slice->attributes.dims("starts") == starts &&
                       slice->attributes.integers("steps") == Sizes(whole.size(), 1);
  return matches ? slice->inputs[0] : nullptr;
}

// x = [a, b], if `value` is [-b, a].
Value* before_quarter_turn(const Value* value) {
  const Node* concat = made_only_for_user(value, ops::kConcat);
  if (concat == nullptr || concat->inputs.size() != 2 ||
      concat->attributes.integer("axis") != value->rank() - 1) {
    return nullptr;
  }
  const Node* negation = made_only_for_user(concat->inputs[0], ops::kNeg);
  Value* x = halved(concat->inputs[1], 0);
  return negation != nullptr && halved(negation->inputs[0], 1) == x ? x : nullptr;
}

// x · cos + [-b, a] · sin. Only float32 has a kernel that is faster than those steps.
Value* fuse_rotary(Builder& builder, const Node& node) {
  if (!node.is(ops::kAdd) || node.output()->dtype() != DType::kFloat32) return nullptr;
  for (int order = 0; order < 4; ++order) {
    const Node* along = made_only_for_user(node.inputs[order / 2], ops::kMul);
    const Node* across = made_only_for_user(node.inputs[1 - order / 2], ops::kMul);
    if (along == nullptr || across == nullptr) return nullptr;
    Value* x = before_quarter_turn(across->inputs[order % 2]);
    if (x == nullptr || x->type != node.output()->type ||
        std::ranges::count(along->inputs, x) != 1) {
      continue;
    }
    std::vector inputs{x, along->inputs[along->inputs[0] == x ? 1 : 0],
                       across->inputs[1 - order % 2]};
    const Dim depth = x->shape().back();
    for (Value*& table : std::span(inputs).subspan(1)) {
      if (!has_equal_halves(table) || table->shape().back() != depth) return nullptr;
    }
    for (Value*& table : std::span(inputs).subspan(1)) {
      table = ops::slice_axis(builder, table, table->rank() - 1, 0, floor_div(depth, 2));
    }
    return builder.add(ops::kRotaryEmbedding, std::move(inputs), {{"interleaved", int64_t{0}}});
  }
  return nullptr;
}

constexpr std::array kRotaryRules{Rule{"fuse_rotary", fuse_rotary}};

}  // namespace

std::span<const Rule> rotary_rules() { return kRotaryRules; }

}  // namespace ridgeline::rewriting
