// The canonical form of elementwise operators, so that a pattern needs to know one spelling.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/dtype.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

// `value` in place of the node's result, which another operand may have made larger.
Value* widened(Builder& builder, Value* value, const Node& node) {
  return ops::broadcast(builder, value, node.output()->shape());
}

// Computes before repeating, not after. A padding mask thus stays one row for each sample.
Value* sink_broadcast(Builder& builder, const Node& node) {
  const auto repeats = [](Value* input) { return before_broadcast(input) != input; };
  if (!node.op->is_elementwise() || std::ranges::none_of(node.inputs, repeats)) return nullptr;
  std::vector<Value*> inputs = node.inputs;
  for (Value*& input : inputs) input = before_broadcast(input);
  return widened(builder, builder.add(*node.op, std::move(inputs), node.attributes), node);
}

Value* move_constant_right(Builder& builder, const Node& node) {
  if (!node.op->commutative || node.inputs.size() != 2) return nullptr;
  if (!node.inputs[0]->is_constant() || node.inputs[1]->is_constant()) return nullptr;
  return builder.add(*node.op, {node.inputs[1], node.inputs[0]}, node.attributes);
}

bool is_neutral(const Node& node, double operand) {
  const DType dtype = node.output()->dtype();
  if (node.is(ops::kMul) || node.is(ops::kDiv) || node.is(ops::kPow)) return operand == 1;
  if (node.is(ops::kAnd)) return dtype == DType::kBool && operand == 1;
  if (node.is(ops::kOr) || node.is(ops::kXor)) return operand == 0;
  // -0 + 0 is 0, so among floats only adding -0 and subtracting 0 change nothing.
  if (node.is(ops::kAdd)) return operand == 0 && (!is_float(dtype) || std::signbit(operand));
  return node.is(ops::kSub) && operand == 0 && !std::signbit(operand);
}

Value* drop_neutral_operand(Builder& builder, const Node& node) {
  if (!node.op->is_elementwise() || node.inputs.size() != 2) return nullptr;
  const std::optional<double> operand = uniform_of(node.inputs[1]);
  return operand && is_neutral(node, *operand) ? widened(builder, node.inputs[0], node) : nullptr;
}

Value* decide_where(Builder& builder, const Node& node) {
  if (!node.is(ops::kWhere)) return nullptr;
  const std::optional<double> condition = uniform_of(node.inputs[0]);
  return condition ? widened(builder, node.inputs[*condition != 0 ? 1 : 2], node) : nullptr;
}

// Pow(x, 0.5) stays: it differs from Sqrt at -0 and -inf.
Value* expand_power(Builder& builder, const Node& node) {
  if (!node.is(ops::kPow) || !is_float(node.output()->dtype())) return nullptr;
  const std::optional<double> exponent = uniform_of(node.inputs[1]);
  if (exponent != 2 && exponent != 3) return nullptr;
  Value* x = node.inputs[0];
  Value* square = builder.add(ops::kMul, {x, x});
  return widened(builder, exponent == 2 ? square : builder.add(ops::kMul, {square, x}), node);
}

bool is_unsigned(DType dtype) {
  return dtype == DType::kUint8 || dtype == DType::kUint16 || dtype == DType::kUint32 ||
         dtype == DType::kUint64;
}

// Whether every later cast gives the same from either type. Between integers and floats it does
// not even if the value is kept, since one wraps where the other saturates.
bool is_widening(DType from, DType to) {
  if (from == DType::kBool) return true;
  return is_float(from) == is_float(to) && dtype_bits(from) < dtype_bits(to) &&
         (is_unsigned(from) || !is_unsigned(to));
}

Value* drop_idle_cast(Builder& builder, const Node& node) {
  if (!node.is(ops::kCast)) return nullptr;
  Value* x = node.inputs[0];
  const DType to = node.output()->dtype();
  if (x->dtype() == to) return x;
  const Node* first = made_by(x, ops::kCast);
  if (first == nullptr || !is_widening(first->inputs[0]->dtype(), x->dtype())) return nullptr;
  return ops::cast(builder, first->inputs[0], to);
}

constexpr std::array kArithmeticRules{
    Rule{"sink_broadcast", sink_broadcast},
    Rule{"move_constant_right", move_constant_right},
    Rule{"drop_neutral_operand", drop_neutral_operand},
    Rule{"decide_where", decide_where},
    Rule{"expand_power", expand_power},
    Rule{"drop_idle_cast", drop_idle_cast},
};

}  // namespace

std::span<const Rule> arithmetic_rules() { return kArithmeticRules; }

}  // namespace ridgeline::rewriting
