// Arithmetic, comparisons, logic and casts.
#include "ops/elementwise.h"

#include <array>
#include <limits>

#include "base/dtype.h"
#include "base/fail.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/recode.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

template <const Op& op>
Outputs unary(Expansion& node) {
  return {node.apply(op, {node.input(0)})};
}

template <const Op& op>
Outputs binary(Expansion& node) {
  return {node.apply(op, {node.input(0), node.input(1)})};
}

template <const Op& op>
Outputs swapped(Expansion& node) {
  return {node.apply(op, {node.input(1), node.input(0)})};
}

Value* combine(Expansion& node, const Op& op) {
  Value* result = nullptr;
  for (Value* x : node.all_inputs()) result = result != nullptr ? node.apply(op, {result, x}) : x;
  return result;
}

template <const Op& op>
Outputs variadic(Expansion& node) {
  return {combine(node, op)};
}

Outputs mean(Expansion& node) {
  const auto count = static_cast<double>(node.all_inputs().size());
  return {node.apply(kDiv, {combine(node, kAdd), count})};
}

Outputs reciprocal(Expansion& node) { return {node.apply(kDiv, {1.0, node.input(0)})}; }

// tanh(x/2)·(eˣ + 1) is eˣ - 1, without the cancellation near 0.
Outputs expm1(Expansion& node) {
  Value* x = node.widen(node.input(0));
  Value* result = node.apply(kMul, {node.apply(kTanh, {node.apply(kMul, {x, 0.5})}),
                                    node.apply(kAdd, {node.apply(kExp, {x}), 1.0})});
  return {node.cast(result, node.input(0)->dtype())};
}

Outputs log1p(Expansion& node) {
  return {node.cast(log_one_plus(node, node.widen(node.input(0))), node.input(0)->dtype())};
}

// The exponent may have another type; the result has the base's.
Outputs power(Expansion& node) {
  Value* base = node.input(0);
  Value* exponent = node.input(1);
  DType common = base->dtype();
  if (common != exponent->dtype()) {
    const bool integers = is_integer(common) && is_integer(exponent->dtype());
    common = integers ? DType::kInt64 : node.widen(base)->dtype();
  }
  Value* result = node.apply(kPow, {node.cast(base, common), node.cast(exponent, common)});
  return {node.cast(result, base->dtype())};
}

Outputs modulo(Expansion& node) {
  return {node.apply(node.flag("fmod") ? kFmod : kMod, {node.input(0), node.input(1)})};
}

Outputs bit_shift(Expansion& node) {
  if (!node.has("direction")) fail<ModelError>("its attribute 'direction' is missing");
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return {node.apply(left ? kShiftLeft : kShiftRight, {node.input(0), node.input(1)})};
}

Outputs is_inf(Expansion& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Value* x = node.input(0);
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) return {node.apply(kEqual, {node.apply(kAbs, {x}), kInfinity})};
  if (negative || positive) return {node.apply(kEqual, {x, positive ? kInfinity : -kInfinity})};
  return {node.fill(node.scalar(DType::kBool, 0), x->shape())};
}

Outputs where(Expansion& node) {
  return {node.apply(kWhere, {node.input(0), node.input(1), node.input(2)})};
}

Outputs convert(Expansion& node, DType to) {
  using enum NarrowRounding::Direction;
  const std::string_view mode = node.choice("round_mode", {"up", "down", "nearest"});
  NarrowRounding rounding{node.flag("saturate", true), kNearest};
  if (mode != "nearest") rounding.direction = mode == "up" ? kUp : kDown;
  Value* x = node.input(0);
  return {is_narrow(to) ? narrow_cast(node.builder(), x, to, rounding) : node.cast(x, to)};
}

Outputs bit_cast(Expansion& node) {
  return {node.builder().add(kBitCast, {node.input(0)}, {{"to", node.dtype("to")}})};
}

Outputs cast_to(Expansion& node) { return convert(node, node.dtype("to")); }
Outputs cast_like(Expansion& node) { return convert(node, node.input(1)->dtype()); }

Outputs identity(Expansion& node) { return {node.input(0)}; }

constexpr auto kElementwiseTable = std::to_array<Operator>({
    {"Abs", 6, unary<kAbs>},
    {"Acos", 7, unary<kAcos>},
    {"Acosh", 9, unary<kAcosh>},
    {"Add", 7, binary<kAdd>},
    {"And", 7, binary<kAnd>},
    {"Asin", 7, unary<kAsin>},
    {"Asinh", 9, unary<kAsinh>},
    {"Atan", 7, unary<kAtan>},
    {"Atanh", 9, unary<kAtanh>},
    {"BitCast", 26, bit_cast},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, binary<kAnd>},
    {"BitwiseNot", 18, unary<kNot>},
    {"BitwiseOr", 18, binary<kOr>},
    {"BitwiseXor", 18, binary<kXor>},
    {"Cast", 6, cast_to},
    {"CastLike", 15, cast_like},
    {"Ceil", 6, unary<kCeil>},
    {"Cos", 7, unary<kCos>},
    {"Cosh", 9, unary<kCosh>},
    {"Div", 7, binary<kDiv>},
    {"Equal", 7, binary<kEqual>},
    {"Erf", 9, unary<kErf>},
    {"Exp", 6, unary<kExp>},
    {"Expm1", 29, expm1},
    {"Floor", 6, unary<kFloor>},
    {"Greater", 7, swapped<kLess>},
    {"GreaterOrEqual", 12, swapped<kLessOrEqual>},
    {"Identity", 1, identity},
    {"IsInf", 10, is_inf},
    {"IsNaN", 9, unary<kIsNaN>},
    {"Less", 7, binary<kLess>},
    {"LessOrEqual", 12, binary<kLessOrEqual>},
    {"Log", 6, unary<kLog>},
    {"Log1p", 29, log1p},
    {"Max", 6, variadic<kMax>},
    {"Mean", 6, mean},
    {"Min", 6, variadic<kMin>},
    {"Mod", 10, modulo},
    {"Mul", 7, binary<kMul>},
    {"Neg", 6, unary<kNeg>},
    {"Not", 1, unary<kNot>},
    {"Or", 7, binary<kOr>},
    {"Pow", 7, power},
    {"Reciprocal", 6, reciprocal},
    {"Round", 11, unary<kRound>},
    {"Sigmoid", 6, unary<kSigmoid>},
    {"Sign", 9, unary<kSign>},
    {"Sin", 7, unary<kSin>},
    {"Sinh", 9, unary<kSinh>},
    {"Sqrt", 6, unary<kSqrt>},
    {"Sub", 7, binary<kSub>},
    {"Sum", 6, variadic<kAdd>},
    {"Tan", 7, unary<kTan>},
    {"Tanh", 6, unary<kTanh>},
    {"Where", 9, where},
    {"Xor", 7, binary<kXor>},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseTable; }

}  // namespace ridgeline::onnx
