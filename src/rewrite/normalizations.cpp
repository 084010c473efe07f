// Recognises Softmax, LogSoftmax, RmsNorm and LayerNorm, in small steps: a division by the root
// mean square is an RmsNorm, one of a centred input is a LayerNorm, and each then absorbs its scale
// and bias.
#include <array>

#include "base/dtype.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/logarithms.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

// The axis, if `sum` adds up exp(x - max(x)) along that of the maximum. Without the subtraction it
// overflows where Softmax does not, and stays as it is.
std::optional<int64_t> shifted_axis(const Node* sum, Parts& parts) {
  const Node* exp = sum != nullptr ? parts.take(sum->inputs[0], ops::kExp) : nullptr;
  const Node* shift = exp != nullptr ? parts.take(exp->inputs[0], ops::kSub) : nullptr;
  const Node* max = shift != nullptr ? parts.take(shift->inputs[1], ops::kReduceMax) : nullptr;
  if (max == nullptr || max->inputs[0] != shift->inputs[0]) return std::nullopt;
  const Sizes& axes = sum->attributes.integers("axes");
  if (axes.size() != 1 || axes != max->attributes.integers("axes")) return std::nullopt;
  return axes[0];
}

Value* fuse_softmax(Builder& builder, const Node& node) {
  if (!node.is(ops::kDiv)) return nullptr;
  Parts parts;
  const Node* sum = parts.take(node.inputs[1], ops::kReduceSum);
  const std::optional<int64_t> axis = shifted_axis(sum, parts);
  if (!axis || sum->inputs[0] != node.inputs[0] || !parts.are_private_to(node)) return nullptr;
  const Value* shifted = node.inputs[0]->producer->inputs[0];
  return builder.add(ops::kSoftmax, {shifted->producer->inputs[0]}, {{"axis", *axis}});
}

// Spelled out, it rounds the log-probability of a confident class to 0. It gets the operator's own
// formula, so that a model gives the same whether or not its exporter inlined the operator.
Value* refine_log_softmax(Builder& builder, const Node& node) {
  if (!node.is(ops::kSub)) return nullptr;
  Parts parts;
  const Node* log = parts.take(node.inputs[1], ops::kLog);
  const Node* sum = log != nullptr ? parts.take(log->inputs[0], ops::kReduceSum) : nullptr;
  const std::optional<int64_t> axis = shifted_axis(sum, parts);
  Value* shifted = node.inputs[0];
  if (!axis || sum->inputs[0]->producer->inputs[0] != shifted || !parts.are_private_to(node)) {
    return nullptr;
  }
  return ops::cast(builder,
                   ops::log_softmax_of_shifted(builder, ops::widened(builder, shifted), *axis),
                   shifted->dtype());
}

// What `mean` is the mean of along the last axis, or null.
Value* averaged(const Value* mean, Parts& parts) {
  const Node* reduce = parts.take(mean, ops::kReduceMean);
  if (const std::optional<Scaled> scaled = as_scaled(mean)) {
    parts.take(mean, *mean->producer->op);
    reduce = parts.take(scaled->x, ops::kReduceSum);
    if (reduce == nullptr) return nullptr;
    const Dim& count = reduce->inputs[0]->shape().back();
    if (!count.is_constant() ||
        !is_about(1 / scaled->factor, static_cast<double>(count.constant()), mean->dtype())) {
      return nullptr;
    }
  }
  if (reduce == nullptr || reduce->attributes.integers("axes") != Sizes{mean->rank() - 1}) {
    return nullptr;
  }
  return reduce->inputs[0];
}

// The base of `value`, if that is a square root or, for the exponent -1/2, the reciprocal of one.
// Pow and Sqrt agree on a sum of squares, which is neither -0 nor -inf.
const Value* radicand(const Value* value, double exponent, Parts& parts) {
  if (const Node* pow = parts.take(value, ops::kPow)) {
    return scalar_of(*pow->inputs[1]) == exponent ? pow->inputs[0] : nullptr;
  }
  if (exponent < 0) {
    const Node* reciprocal = parts.take(value, ops::kDiv);
    if (reciprocal == nullptr || scalar_of(*reciprocal->inputs[0]) != 1) return nullptr;
    value = reciprocal->inputs[1];
  }
  const Node* sqrt = parts.take(value, ops::kSqrt);
  return sqrt != nullptr ? sqrt->inputs[0] : nullptr;
}

// The epsilon, if `node` divides its input `port` by the root of its mean square plus that.
std::optional<double> rms_epsilon(const Node& node, int port) {
  const Value* x = node.inputs[port];
  Parts parts;
  const Value* mean = radicand(node.inputs[1 - port], node.is(ops::kDiv) ? 0.5 : -0.5, parts);
  if (mean == nullptr) return std::nullopt;
  std::optional<double> epsilon = 0;
  if (const Node* add = parts.take(mean, ops::kAdd)) {
    epsilon = scalar_of(*add->inputs[1]);
    mean = add->inputs[0];
  }
  const Value* squares = averaged(mean, parts);
  const Node* square = squares != nullptr ? parts.take(squares, ops::kMul) : nullptr;
  const bool matches = square != nullptr && square->inputs[0] == x && square->inputs[1] == x &&
                       x->type == node.output()->type && epsilon >= 0;
  return matches && parts.are_private_to(node) ? epsilon : std::nullopt;
}

// A vector as long as the rows of x.
Value* filled_row(Builder& builder, const Value* x, double value) {
  return ops::broadcast(builder, builder.scalar(x->dtype(), value), {x->shape().back()});
}

Value* fuse_rms_norm(Builder& builder, const Node& node) {
  if (!(node.is(ops::kDiv) || node.is(ops::kMul)) || !is_float(node.output()->dtype())) {
    return nullptr;
  }
  for (int port = 0; port < (node.op->commutative ? 2 : 1); ++port) {
    if (const std::optional<double> epsilon = rms_epsilon(node, port)) {
      Value* x = node.inputs[port];
      return builder.add(ops::kRmsNorm, {x, filled_row(builder, x, 1)}, {{"epsilon", *epsilon}});
    }
  }
  return nullptr;
}

Value* fuse_layer_norm(Builder& builder, const Node& node) {
  if (!node.is(ops::kRmsNorm)) return nullptr;
  Parts parts;
  const Node* centre = parts.take(node.inputs[0], ops::kSub);
  if (centre == nullptr) return nullptr;
  Value* x = centre->inputs[0];
  if (averaged(centre->inputs[1], parts) != x || !parts.are_private_to(node)) return nullptr;
  return builder.add(ops::kLayerNorm, {x, node.inputs[1], filled_row(builder, x, 0)},
                     node.attributes);
}

bool has_no_bias(const Node& norm) {
  return norm.is(ops::kRmsNorm) || uniform_of(norm.inputs[2]) == 0;
}

// Moves the other operand of `node` into input `slot` of the norm that `has_room` for it.
Value* absorb_vector(Builder& builder, const Node& node, int slot, bool (*has_room)(const Node&)) {
  for (int port = 0; port < 2; ++port) {
    const Value* normalized = node.inputs[port];
    Value* vector = node.inputs[1 - port];
    const Node* norm = normalized->producer;
    const int rank = normalized->rank();
    if (norm == nullptr || !has_room(*norm) || normalized->only_user() == nullptr ||
        vector == normalized || normalized->type != node.output()->type ||
        !varies_only_along(vector->shape(), rank - 1, rank)) {
      continue;
    }
    std::vector<Value*> inputs = norm->inputs;
    vector = ops::reshape(builder, vector, {product(vector->shape())});
    inputs[slot] = ops::broadcast(builder, vector, {normalized->shape().back()});
    return builder.add(*norm->op, std::move(inputs), norm->attributes);
  }
  return nullptr;
}

Value* absorb_norm_scale(Builder& builder, const Node& node) {
  if (!node.is(ops::kMul)) return nullptr;
  return absorb_vector(builder, node, 1, [](const Node& norm) {
    return (norm.is(ops::kRmsNorm) || norm.is(ops::kLayerNorm)) &&
           uniform_of(norm.inputs[1]) == 1 && has_no_bias(norm);
  });
}

Value* absorb_norm_bias(Builder& builder, const Node& node) {
  if (!node.is(ops::kAdd)) return nullptr;
  return absorb_vector(builder, node, 2, [](const Node& norm) {
    return norm.is(ops::kLayerNorm) && has_no_bias(norm);
  });
}

constexpr std::array kNormalizationsRules{
    Rule{"fuse_softmax", fuse_softmax},           Rule{"refine_log_softmax", refine_log_softmax},
    Rule{"fuse_rms_norm", fuse_rms_norm},         Rule{"fuse_layer_norm", fuse_layer_norm},
    Rule{"absorb_norm_scale", absorb_norm_scale}, Rule{"absorb_norm_bias", absorb_norm_bias},
};

}  // namespace

std::span<const Rule> normalization_rules() { return kNormalizationsRules; }

}  // namespace ridgeline::rewriting
