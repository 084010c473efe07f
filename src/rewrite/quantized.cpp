#include "rewrite/quantized.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "ops/dequantize.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/window.h"
#include "rewrite/match.h"
#include "rewrite/passes.h"

namespace ridgeline::rewriting {
namespace {

// A bias, two bounds and a Gemm's two factors may stand between a product and its Quantize.
constexpr int kMaxStepsToProduct = 5;

// A Dequantize of 8-bit codes to float32. Its parameters have the codes' rank.
struct Dequantized {
  static constexpr int kWhole = -1;

  Value* codes;
  Value* scale;
  Value* zero;  // Or null.
  int axis;     // Along which they vary.

  static std::optional<Dequantized> by(const Node* node) {
    if (node == nullptr || !node->is(ops::kDequantize)) return std::nullopt;
    const std::vector<Value*>& inputs = node->inputs;
    Dequantized found{inputs[0], inputs[1], inputs.size() > 2 ? inputs[2] : nullptr, kWhole};
    if (!ops::is_byte(found.codes->dtype()) || found.scale->dtype() != DType::kFloat32 ||
        node->output()->dtype() != DType::kFloat32 ||
        (found.zero != nullptr && found.zero->dtype() != found.codes->dtype())) {
      return std::nullopt;
    }
    const Sizes& blocks = node->attributes.integers("blocks");
    for (int axis = 0; axis < std::ssize(blocks); ++axis) {
      if (found.scale->shape()[axis] == 1) continue;
      if (blocks[axis] != 1 || found.axis != kWhole) return std::nullopt;
      found.axis = axis;
    }
    return found;
  }

  static std::optional<Dequantized> per_tensor(const Value* value) {
    const std::optional<Dequantized> found = by(value->producer);
    return found && found->axis == kWhole ? found : std::nullopt;
  }

  Value* zero_or_0(Builder& builder) const {
    return zero != nullptr ? zero : builder.scalar(codes->dtype(), 0);
  }
};

// A parameter with rank 0, or as a vector with `trailing` axes after it.
Value* as_vector(Builder& builder, Value* parameter, int trailing = 0) {
  Shape shape{product(parameter->shape())};
  shape.resize(shape[0] == 1 ? 0 : 1 + trailing, 1);
  return ops::reshape(builder, parameter, std::move(shape));
}

// Positive, and so far inside float32's range that no code overflows or vanishes with it.
bool is_ordinary_scale(const Value& scale) {
  const std::optional<double> value = scalar_of(scale);
  return value && *value > 1e-30 && *value < 1e30;
}

// A window on padding alone would give the least code in place of -inf.
bool always_meets_image(const ops::Window& window) {
  for (size_t i = 0; i < window.size.size(); ++i) {
    const int64_t most = window.dilations[i] == 1 ? window.size[i] - 1 : 0;
    if (std::max(window.pads_before[i].range().high, window.pads_after[i].range().high) > most) {
      return false;
    }
  }
  return true;
}

// Weights are left as they are, for the rules that keep them coded.
Value* move_codes(Builder& builder, const Node& node) {
  const bool pools = node.is(ops::kMaxPool);
  if (!pools && !node.is(ops::kReshape) && !node.is(ops::kTranspose) && !node.is(ops::kSlice) &&
      !node.is(ops::kGather)) {
    return nullptr;
  }
  const std::optional<Dequantized> x = Dequantized::per_tensor(node.inputs[0]);
  if (!x || x->codes->constant ||
      (pools &&
       !(is_ordinary_scale(*x->scale) && always_meets_image(ops::Window::from(node.attributes))))) {
    return nullptr;
  }
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = x->codes;
  Value* moved = builder.add(*node.op, std::move(inputs), node.attributes);
  return ops::dequantize(builder, moved, x->scale, x->zero, Sizes(moved->rank(), 0),
                         DType::kFloat32);
}

bool quantizes_per_tensor(const Node& node) {
  return node.is(ops::kQuantize) && node.inputs[1]->rank() == 0 && node.inputs[2]->rank() == 0;
}

// Each part is then either codes already, or quantised by the kernel that makes it.
Value* quantize_parts(Builder& builder, const Node& node) {
  if (!quantizes_per_tensor(node)) return nullptr;
  const Node* joined = made_only_for_user(node.inputs[0], ops::kConcat);
  if (joined == nullptr) joined = made_only_for_user(node.inputs[0], ops::kPad);
  if (joined == nullptr || !Dequantized::per_tensor(joined->inputs[0])) return nullptr;
  std::vector<Value*> parts = joined->inputs;
  for (Value*& part : parts) {
    part = builder.add(ops::kQuantize, {part, node.inputs[1], node.inputs[2]});
  }
  return builder.add(*joined->op, std::move(parts), joined->attributes);
}

Value* keep_codes(Builder& /*builder*/, const Node& node) {
  const auto x =
      quantizes_per_tensor(node) ? Dequantized::per_tensor(node.inputs[0]) : std::nullopt;
  if (!x || x->codes->type != node.output()->type || !is_ordinary_scale(*x->scale)) return nullptr;
  const std::optional<double> zero = x->zero != nullptr ? scalar_of(*x->zero) : 0;
  const bool same = zero && zero == scalar_of(*node.inputs[2]) &&
                    scalar_of(*x->scale) == scalar_of(*node.inputs[1]);
  return same ? x->codes : nullptr;
}

// A MatMul or Conv whose scales are constant along each of its sums.
struct QuantizedProduct {
  Dequantized left;
  Dequantized right;
  const Node* transpose;  // Of the right operand, or null.

  static std::optional<QuantizedProduct> of(const Node& node, Assumptions& assumptions) {
    const bool convolves = node.is(ops::kConv);
    if (!convolves && !node.is(ops::kMatMul)) return std::nullopt;
    const Value* weights = node.inputs[1];
    const Node* transpose = made_by(weights, ops::kTranspose);
    const auto left = Dequantized::per_tensor(node.inputs[0]);
    const auto right =
        Dequantized::by((transpose != nullptr ? transpose->inputs[0] : weights)->producer);
    if (!left || !right) return std::nullopt;
    int64_t columns = convolves ? 0 : weights->rank() - 1;
    if (transpose != nullptr) columns = transpose->attributes.integers("perm")[columns];
    if (right->axis != Dequantized::kWhole && right->axis != columns) return std::nullopt;
    const Shape& shape = weights->shape();
    const Dim depth = convolves ? product(Shape(shape.begin() + 1, shape.end())) : shape.end()[-2];
    if (!assumptions.at_most(depth, ops::kMaxExactDepth)) return std::nullopt;
    return QuantizedProduct{*left, *right, transpose};
  }
};

// A division would take a good part of a shallow product's time, and unlike elsewhere it has no
// exact result to keep: the float sums that it divides depend on their order.
Value* requantize_product(Builder& builder, const Node& node) {
  if (!quantizes_per_tensor(node) || !is_ordinary_scale(*node.inputs[1])) return nullptr;
  const Node* source = node.inputs[0]->producer;
  for (int steps = 0; source != nullptr && steps < kMaxStepsToProduct; ++steps) {
    const bool passes = source->is(ops::kAdd) || source->is(ops::kMul) || source->is(ops::kMax) ||
                        source->is(ops::kMin);
    if (!passes) break;
    source = source->inputs[source->inputs[0]->constant ? 1 : 0]->producer;
  }
  if (source == nullptr || !QuantizedProduct::of(*source, builder.assumptions())) return nullptr;
  Value* factor = builder.scalar(DType::kFloat32, 1 / *scalar_of(*node.inputs[1]));
  return builder.add(ops::kRequantize, {node.inputs[0], factor, node.inputs[2]});
}

Value* multiply_codes(Builder& builder, const Node& node) {
  const auto found = QuantizedProduct::of(node, builder.assumptions());
  if (!found) return nullptr;
  const auto& [left, right, transpose] = *found;
  const bool convolves = node.is(ops::kConv);
  Value* weights = transpose != nullptr
                       ? builder.add(ops::kTranspose, {right.codes}, transpose->attributes)
                       : right.codes;
  Value* sums = builder.add(convolves ? ops::kIntegerConv : ops::kIntegerMatMul,
                            {left.codes, weights, as_vector(builder, left.zero_or_0(builder)),
                             as_vector(builder, right.zero_or_0(builder))},
                            node.attributes);
  Value* scale =
      builder.add(ops::kMul, {as_vector(builder, left.scale),
                              as_vector(builder, right.scale, convolves ? sums->rank() - 2 : 0)});
  return builder.add(ops::kMul, {ops::cast(builder, sums, DType::kFloat32), scale});
}

Value* dequantize_bytes(Builder& builder, const Node& node) {
  const std::optional<Dequantized> x = Dequantized::by(&node);
  if (!x) return nullptr;
  return builder.add(ops::kDequantizeByte, {x->codes, x->scale, x->zero_or_0(builder)});
}

constexpr std::array kCodeRules{
    Rule{"move_codes", move_codes},
    Rule{"keep_codes", keep_codes},
    Rule{"quantize_parts", quantize_parts},
    Rule{"requantize_product", requantize_product},
};
constexpr std::array kIntegerProductRules{Rule{"multiply_codes", multiply_codes}};
constexpr std::array kByteRules{Rule{"dequantize_bytes", dequantize_bytes}};

}  // namespace

void raise_quantized(Editor& editor) {
  sweep(editor, kCodeRules);
  sweep(editor, kIntegerProductRules);
}

std::span<const Rule> byte_rules() { return kByteRules; }

}  // namespace ridgeline::rewriting
