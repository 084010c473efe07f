// Activation functions.
#include <array>

#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

// A formula of several steps, rounded to the input's type once, at the end.
template <Value* (*formula)(Expansion&, Value*)>
Outputs widened(Expansion& node) {
  Value* x = node.input(0);
  return {node.cast(formula(node, node.widen(x)), x->dtype())};
}

// NaN is not negative, so it passes through.
Value* if_negative(const Expansion& node, Value* x, Value* replacement) {
  return node.apply(kWhere, {node.apply(kLess, {x, 0.0}), replacement, x});
}

Value* exponential_tail(const Expansion& node, Value* x, double alpha) {
  return node.apply(kMul, {node.apply(kSub, {node.apply(kExp, {x}), 1.0}), alpha});
}

Value* ramp(const Expansion& node, Value* x, double slope, double offset) {
  Value* line = node.apply(kAdd, {node.apply(kMul, {x, slope}), offset});
  return node.apply(kMin, {node.apply(kMax, {line, 0.0}), 1.0});
}

Outputs relu(Expansion& node) { return {node.apply(kMax, {node.input(0), 0.0})}; }

Value* clip_bound(Expansion& node, std::string_view name, size_t index) {
  if (node.opset() < 11) {
    return node.has(name) ? node.scalar(node.input(0)->dtype(), node.real(name)) : nullptr;
  }
  Value* bound = node.optional_input(index);
  return bound != nullptr ? node.reshape(bound, {}) : nullptr;
}

Outputs clip(Expansion& node) {
  Value* x = node.input(0);
  if (Value* low = clip_bound(node, "min", 1)) x = node.apply(kMax, {x, low});
  if (Value* high = clip_bound(node, "max", 2)) x = node.apply(kMin, {x, high});
  return {x};
}

Outputs prelu(Expansion& node) {
  Value* x = node.input(0);
  node.expect_broadcast(node.input(1), x->shape());
  return {if_negative(node, x, node.apply(kMul, {x, node.input(1)}))};
}

Value* leaky_relu(Expansion& node, Value* x) {
  return if_negative(node, x, node.apply(kMul, {x, node.real("alpha", 0.01)}));
}

Value* thresholded_relu(Expansion& node, Value* x) {
  return node.apply(kWhere, {node.apply(kLess, {node.real("alpha", 1), x}), x, 0.0});
}

Value* elu(Expansion& node, Value* x) {
  return if_negative(node, x, exponential_tail(node, x, node.real("alpha", 1)));
}

Value* selu(Expansion& node, Value* x) {
  Value* tail = exponential_tail(node, x, node.real("alpha", 1.6732632423543772));
  return node.apply(kMul, {if_negative(node, x, tail), node.real("gamma", 1.0507009873554805)});
}

Value* celu(Expansion& node, Value* x) {
  const double alpha = node.real("alpha", 1);
  return if_negative(node, x, exponential_tail(node, node.apply(kDiv, {x, alpha}), alpha));
}

Value* hard_sigmoid(Expansion& node, Value* x) {
  return ramp(node, x, node.real("alpha", 0.2), node.real("beta", 0.5));
}

Value* hard_swish(Expansion& node, Value* x) {
  return node.apply(kMul, {x, ramp(node, x, 1.0 / 6, 0.5)});
}

// max(x, 0) + log(1 + e^-|x|), which cannot overflow.
Value* softplus(Expansion& node, Value* x) {
  Value* decay = node.apply(kExp, {node.apply(kNeg, {node.apply(kAbs, {x})})});
  return node.apply(kAdd, {node.apply(kMax, {x, 0.0}), log_one_plus(node, decay)});
}

Value* softsign(Expansion& node, Value* x) {
  return node.apply(kDiv, {x, node.apply(kAdd, {node.apply(kAbs, {x}), 1.0})});
}

Value* mish(Expansion& node, Value* x) {
  return node.apply(kMul, {x, node.apply(kTanh, {softplus(node, x)})});
}

Value* swish(Expansion& node, Value* x) {
  const double alpha = node.real("alpha", 1);
  if (alpha == 1) return node.apply(kSilu, {x});
  return node.apply(kMul, {x, node.apply(kSigmoid, {node.apply(kMul, {x, alpha})})});
}

Value* gelu(Expansion& node, Value* x) {
  const bool exact = node.choice("approximate", {"none", "tanh"}) == "none";
  return node.apply(exact ? kGelu : kGeluTanh, {x});
}

template <Value* (*gate)(Expansion&, Value*)>
Value* gated(Expansion& node, Value* x) {
  node.expect_broadcast(node.input(1), x->shape());
  return node.apply(kMul, {gate(node, x), node.widen(node.input(1))});
}

Value* shrink(Expansion& node, Value* x) {
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  Value* above =
      node.apply(kWhere, {node.apply(kLess, {limit, x}), node.apply(kSub, {x, bias}), 0.0});
  return node.apply(kWhere, {node.apply(kLess, {x, -limit}), node.apply(kAdd, {x, bias}), above});
}

constexpr auto kActivationsTable = std::to_array<Operator>({
    {"Celu", 12, widened<celu>},
    {"Clip", 6, clip},
    {"Elu", 6, widened<elu>},
    {"GeGLU", 29, widened<gated<gelu>>},
    {"Gelu", 20, widened<gelu>},
    {"HardSigmoid", 6, widened<hard_sigmoid>},
    {"HardSwish", 14, widened<hard_swish>},
    {"LeakyRelu", 6, widened<leaky_relu>},
    {"Mish", 18, widened<mish>},
    {"PRelu", 7, prelu},
    {"Relu", 6, relu},
    {"Selu", 6, widened<selu>},
    {"Shrink", 9, widened<shrink>},
    {"Softplus", 1, widened<softplus>},
    {"Softsign", 1, widened<softsign>},
    {"SwiGLU", 28, widened<gated<swish>>},
    {"Swish", 24, widened<swish>},
    {"ThresholdedRelu", 10, widened<thresholded_relu>},
});

}  // namespace

std::span<const Operator> activation_operators() { return kActivationsTable; }

}  // namespace ridgeline::onnx
