// Clears the way between a MatMul or Conv and the elementwise work that can be its epilogue, and
// moves into the weights what need not run at all.
#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "base/elements.h"
#include "graph/rounding.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/window.h"
#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

constexpr size_t kMaxLiftedSteps = 16;

// Whether it is elementwise on the rows of input 0, and treats them all alike.
bool treats_rows_alike(const Node& node) {
  const auto fits_any_row = [&](const Value* operand) {
    return operand == node.inputs[0] ||
           (operand->is_constant() && varies_only_along(operand->shape(), 1, 2));
  };
  return node.op->is_elementwise() && node.inputs[0]->shape() == node.output()->shape() &&
         std::ranges::all_of(node.inputs, fits_any_row);
}

// Gemm takes matrices, so exporters flatten its input and restore its result. On the original rank
// no Reshape cuts the epilogue in two.
Value* unflatten_matmul(Builder& builder, const Node& node) {
  if (!node.is(ops::kReshape)) return nullptr;
  Value* flat = node.inputs[0];
  Shape shape = node.output()->shape();
  if (flat->rank() != 2 || shape.size() <= 2 || shape.back() != flat->shape()[1]) return nullptr;
  if (shape.back() == 0) return nullptr;  // Then the rows need not be as many.

  std::vector<const Node*> steps;
  while (flat->only_user() != nullptr && flat->producer != nullptr &&
         treats_rows_alike(*flat->producer) && steps.size() < kMaxLiftedSteps) {
    steps.push_back(flat->producer);
    flat = flat->producer->inputs[0];
  }
  const Node* matmul = made_only_for_user(flat, ops::kMatMul);
  if (matmul == nullptr || made_by(matmul->inputs[0], ops::kReshape) == nullptr) return nullptr;

  shape.back() = matmul->inputs[0]->shape()[1];
  Value* rows = ops::reshape(builder, matmul->inputs[0], shape);
  Value* result = builder.add(ops::kMatMul, {rows, matmul->inputs[1]}, matmul->attributes);
  for (const Node* step : steps | std::views::reverse) {
    std::vector<Value*> inputs = step->inputs;
    std::ranges::replace(inputs, step->inputs[0], result);
    result = builder.add(*step->op, std::move(inputs), step->attributes);
  }
  return result;
}

// Only Conv pads with zeros; a pool's padding never counts as an element.
Value* absorb_conv_padding(Builder& builder, const Node& node) {
  if (!node.is(ops::kConv)) return nullptr;
  const Node* pad = made_by(node.inputs[0], ops::kPad);
  if (pad == nullptr || pad->attributes.text("mode") != "constant") return nullptr;
  const Shape& before = pad->attributes.dims("before");
  const Shape& after = pad->attributes.dims("after");
  const bool spatial = before[0] == 0 && before[1] == 0 && after[0] == 0 && after[1] == 0;
  if (!spatial || scalar_of(*pad->inputs[1]) != 0) return nullptr;

  ops::Window window = ops::Window::from(node.attributes);
  for (size_t i = 0; i < window.size.size(); ++i) {
    window.pads_before[i] = window.pads_before[i] + before[i + 2];
    window.pads_after[i] = window.pads_after[i] + after[i + 2];
  }
  Attributes attributes = window.to_attributes();
  attributes.set("groups", node.attributes.integer("groups"));
  set_rounding(attributes, rounding_of(node));
  return builder.add(ops::kConv, {pad->inputs[0], node.inputs[1]}, std::move(attributes));
}

// Whether it combines input 0 with one constant for each channel, or one for all.
bool is_per_channel(const Node& node) {
  const Value* result = node.output();
  return has_room_to_rescale(result->dtype()) && is_foldable(node.inputs[1]) &&
         node.inputs[0]->type == result->type &&
         varies_only_along(node.inputs[1]->shape(), 1, result->rank());
}

struct BiasedConv {
  const Node* conv;
  Value* bias;  // Or null.
};

// The Conv, with or without a bias, whose result only this per-channel node takes.
std::optional<BiasedConv> conv_ahead_of(const Node& node) {
  const Node* add = made_only_for_user(node.inputs[0], ops::kAdd);
  const Node* conv = made_only_for_user((add != nullptr ? *add : node).inputs[0], ops::kConv);
  if (conv == nullptr || !is_per_channel(node)) return std::nullopt;
  if (add != nullptr && !is_per_channel(*add)) return std::nullopt;
  return BiasedConv{conv, add != nullptr ? add->inputs[1] : nullptr};
}

// Weights scaled by infinity would add up to NaN where the scaled sum is infinite.
bool has_infinite_factor(const Node& scaling) {
  const Constant& operand = *scaling.inputs[1]->constant;
  return operand.is_cheap() && std::ranges::any_of(to_doubles(operand.evaluate()), [&](double x) {
           return std::isinf(scaling.is(ops::kMul) ? x : 1 / x);
         });
}

Value* absorb_conv_scale(Builder& builder, const Node& node) {
  if (!node.is(ops::kMul) && !node.is(ops::kDiv)) return nullptr;
  const std::optional<BiasedConv> found = conv_ahead_of(node);
  if (!found || !is_foldable(found->conv->inputs[1]) || has_infinite_factor(node)) return nullptr;
  Value* scale = node.inputs[1];
  Value* weights = found->conv->inputs[1];
  Shape by_filter(weights->rank(), 1);
  by_filter[0] = scale->constant->size();
  weights = builder.add(*node.op, {weights, ops::reshape(builder, scale, by_filter)});
  Value* conv = builder.add(ops::kConv, {found->conv->inputs[0], weights}, found->conv->attributes);
  if (found->bias == nullptr) return conv;
  return builder.add(ops::kAdd, {conv, builder.add(*node.op, {found->bias, scale})});
}

Value* merge_conv_biases(Builder& builder, const Node& node) {
  if (!node.is(ops::kAdd) && !node.is(ops::kSub)) return nullptr;
  const std::optional<BiasedConv> found = conv_ahead_of(node);
  if (!found || (found->bias == nullptr && node.is(ops::kAdd))) return nullptr;
  Value* bias = found->bias != nullptr ? builder.add(*node.op, {found->bias, node.inputs[1]})
                                       : builder.add(ops::kNeg, {node.inputs[1]});
  return builder.add(ops::kAdd, {found->conv->output(), bias});
}

constexpr std::array kProductsRules{
    Rule{"unflatten_matmul", unflatten_matmul},
    Rule{"absorb_conv_padding", absorb_conv_padding},
    Rule{"absorb_conv_scale", absorb_conv_scale},
    Rule{"merge_conv_biases", merge_conv_biases},
};

}  // namespace

std::span<const Rule> product_rules() { return kProductsRules; }

}  // namespace ridgeline::rewriting
