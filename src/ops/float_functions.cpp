// Functions of one float. Each is computed in double and rounded once.
#include <cmath>
#include <numbers>

#include "ops/element_function.h"
#include "ops/elementwise.h"

namespace ridgeline::ops {
namespace {

using Decomposition = decltype(Op::decompose);

template <class Function>
constexpr Op on_floats(std::string_view name, Function function, Decomposition parts = nullptr) {
  Op op = elementwise<Domain::kFloats, 1>(name, function);
  op.track = nullptr;
  op.decompose = parts;
  return op;
}

// The tanh approximation of Φ(x) is (1 + tanh(kTanhScale · (x + kTanhCubic · x³))) / 2.
constexpr double kTanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kTanhCubic = 0.044715;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// These two avoid the 1 + erf and 1 + tanh of their decompositions, which cancel far below zero.
double gelu(double x) { return x * (0.5 * std::erfc(-x / std::numbers::sqrt2)); }
double gelu_tanh(double x) { return x * sigmoid(2 * kTanhScale * (x + kTanhCubic * x * x * x)); }

Value* scaled(Builder& builder, Value* x, double factor) {
  return builder.add(kMul, {x, builder.scalar(x->dtype(), factor)});
}

// x · (1 + curve) / 2
Value* gated(Builder& builder, Value* x, Value* curve) {
  Value* gate = builder.add(kAdd, {curve, builder.scalar(x->dtype(), 1)});
  return builder.add(kMul, {scaled(builder, x, 0.5), gate});
}

std::vector<Value*> decompose_gelu(Builder& builder, std::span<Value* const> inputs,
                                   const Attributes& /*attributes*/) {
  Value* x = inputs[0];
  return {gated(builder, x, builder.add(kErf, {scaled(builder, x, 1 / std::numbers::sqrt2)}))};
}

std::vector<Value*> decompose_gelu_tanh(Builder& builder, std::span<Value* const> inputs,
                                        const Attributes& /*attributes*/) {
  Value* x = inputs[0];
  Value* cube = builder.add(kMul, {builder.add(kMul, {x, x}), x});
  Value* sum = builder.add(kAdd, {x, scaled(builder, cube, kTanhCubic)});
  return {gated(builder, x, builder.add(kTanh, {scaled(builder, sum, kTanhScale)}))};
}

std::vector<Value*> decompose_silu(Builder& builder, std::span<Value* const> inputs,
                                   const Attributes& /*attributes*/) {
  return {builder.add(kMul, {inputs[0], builder.add(kSigmoid, {inputs[0]})})};
}

}  // namespace

constinit const Op kSqrt = on_floats("Sqrt", [](double x) { return std::sqrt(x); });
constinit const Op kExp = on_floats("Exp", [](double x) { return std::exp(x); });
constinit const Op kLog = on_floats("Log", [](double x) { return std::log(x); });
constinit const Op kTanh = on_floats("Tanh", [](double x) { return std::tanh(x); });
constinit const Op kErf = on_floats("Erf", [](double x) { return std::erf(x); });
constinit const Op kSigmoid = on_floats("Sigmoid", [](double x) { return sigmoid(x); });
constinit const Op kFloor = on_floats("Floor", [](double x) { return std::floor(x); });
constinit const Op kCeil = on_floats("Ceil", [](double x) { return std::ceil(x); });
constinit const Op kRound = on_floats("Round", [](double x) { return std::nearbyint(x); });
constinit const Op kSin = on_floats("Sin", [](double x) { return std::sin(x); });
constinit const Op kCos = on_floats("Cos", [](double x) { return std::cos(x); });
constinit const Op kTan = on_floats("Tan", [](double x) { return std::tan(x); });
constinit const Op kAsin = on_floats("Asin", [](double x) { return std::asin(x); });
constinit const Op kAcos = on_floats("Acos", [](double x) { return std::acos(x); });
constinit const Op kAtan = on_floats("Atan", [](double x) { return std::atan(x); });
constinit const Op kSinh = on_floats("Sinh", [](double x) { return std::sinh(x); });
constinit const Op kCosh = on_floats("Cosh", [](double x) { return std::cosh(x); });
constinit const Op kAsinh = on_floats("Asinh", [](double x) { return std::asinh(x); });
constinit const Op kAcosh = on_floats("Acosh", [](double x) { return std::acosh(x); });
constinit const Op kAtanh = on_floats("Atanh", [](double x) { return std::atanh(x); });
constinit const Op kIsNaN = on_floats("IsNaN", [](double x) { return std::isnan(x); });

constinit const Op kGelu = on_floats("Gelu", [](double x) { return gelu(x); }, decompose_gelu);
constinit const Op kGeluTanh =
    on_floats("GeluTanh", [](double x) { return gelu_tanh(x); }, decompose_gelu_tanh);
constinit const Op kSilu =
    on_floats("Silu", [](double x) { return x * sigmoid(x); }, decompose_silu);

}  // namespace ridgeline::ops
