// Normalisations, and Softmax with its relatives.
#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/logarithms.h"
#include "ops/reduce.h"
#include "ops/window.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

constexpr double kDefaultEpsilon = 1e-5;

Value* softmax(const Expansion& node, Value* x, int axis) {
  return node.builder().add(kSoftmax, {x}, {{"axis", int64_t{axis}}});
}

Value* log_softmax(const Expansion& node, Value* x, int axis) {
  x = node.widen(x);
  Value* shifted = node.apply(kSub, {x, reduce_over(node, kReduceMax, x, {axis})});
  return log_softmax_of_shifted(node.builder(), shifted, axis);
}

Value* hardmax(const Expansion& node, Value* x, int axis) {
  if (x->shape()[axis] == 0) return x;
  Value* best = node.builder().add(kArgMax, {x}, {{"axis", int64_t{axis}}, {"last", int64_t{0}}});
  return node.apply(kEqual, {best, positions(node, x->shape()[axis], x->rank() - 1 - axis)});
}

// Before opset 13 these operators work on all the axes from `axis` on, as one.
template <Value* (*formula)(const Expansion&, Value*, int)>
Outputs along_axis(Expansion& node) {
  Value* x = node.input(0);
  const bool merges = node.opset() < 13;
  const int axis = checked_axis(node.integer("axis", merges ? 1 : -1), x->rank());
  Value* result = formula(node, merges ? merge_from(node, x, axis) : x, axis);
  return {node.reshape(node.cast(result, x->dtype()), x->shape())};
}

// x in the type for its statistics: that of "stash_type", but never narrower than float32 or x.
Value* stashed(Expansion& node, Value* x) {
  const bool doubles = node.dtype("stash_type", DType::kFloat32) == DType::kFloat64;
  return doubles ? node.cast(x, DType::kFloat64) : node.widen(x);
}

// Normalises the axes from `axis` on with kLayerNorm or kRmsNorm. A parameter may be null. It goes
// into the composite if it is the same for every row, and is applied afterwards if not.
Value* normalize(const Expansion& node, const Op& op, Value* x, int axis, double epsilon,
                 Value* scale = nullptr, Value* bias = nullptr) {
  const Shape row = axes_between(x, axis, x->rank());
  const auto leading = [&](const Value* v) { return std::max(v->rank() - x->rank() + axis, 0); };
  bool inside = true;
  for (Value** parameter : {&scale, &bias}) {
    if (*parameter == nullptr) continue;
    node.expect_broadcast(*parameter, x->shape());
    *parameter = node.cast(*parameter, x->dtype());
    inside = inside && product(axes_between(*parameter, 0, leading(*parameter))) == 1;
  }
  const auto as_vector = [&](Value* parameter, double neutral) {
    if (parameter == nullptr || !inside) {
      return node.fill(node.scalar(x->dtype(), neutral), {product(row)});
    }
    parameter =
        node.reshape(parameter, axes_between(parameter, leading(parameter), parameter->rank()));
    if (parameter->shape().size() != row.size() ||
        std::ranges::count(parameter->shape(), Dim(1)) > 0) {
      parameter = node.fill(parameter, row);
    }
    return merge_from(node, parameter, 0);
  };
  std::vector<Value*> operands{merge_from(node, x, axis), as_vector(scale, 1)};
  if (&op == &kLayerNorm) operands.push_back(as_vector(bias, 0));
  Value* result = node.builder().add(op, std::move(operands), {{"epsilon", epsilon}});
  if (axis != x->rank() - 1) result = node.reshape(result, x->shape());
  if (!inside && scale != nullptr) result = node.apply(kMul, {result, scale});
  if (!inside && bias != nullptr) result = node.apply(kAdd, {result, bias});
  return result;
}

Value* mean_square(const Expansion& node, Value* x, const Sizes& axes) {
  return reduce_over(node, kReduceMean, node.apply(kMul, {x, x}), axes);
}

Outputs layer_norm(Expansion& node) {
  Value* x = stashed(node, node.input(0));
  const int axis = checked_axis(node.integer("axis", -1), x->rank());
  const double epsilon = node.real("epsilon", kDefaultEpsilon);
  Value* result =
      normalize(node, kLayerNorm, x, axis, epsilon, node.input(1), node.optional_input(2));
  result = node.cast(result, node.input(0)->dtype());
  if (!node.wants_output(1) && !node.wants_output(2)) return {result};

  const Sizes axes = axis_range(axis, x->rank());
  Value* mean = reduce_over(node, kReduceMean, x, axes);
  Value* variance = mean_square(node, node.apply(kSub, {x, mean}), axes);
  Value* deviation = node.apply(kSqrt, {node.apply(kAdd, {variance, epsilon})});
  const DType stash = node.dtype("stash_type", DType::kFloat32);
  return {result, node.cast(mean, stash), node.cast(node.apply(kDiv, {1.0, deviation}), stash)};
}

Outputs rms_norm(Expansion& node) {
  Value* x = stashed(node, node.input(0));
  Value* scale = node.input(1);
  const int axis = checked_axis(node.integer("axis", -1), x->rank());
  const double epsilon = node.real("epsilon", kDefaultEpsilon);
  return {node.cast(normalize(node, kRmsNorm, x, axis, epsilon, scale), scale->dtype())};
}

Value* scale_channels(const Expansion& node, Value* x, Value* scale, Value* shift) {
  Value* scaled = node.apply(kMul, {x, per_channel(node, node.cast(scale, x->dtype()), x)});
  return node.apply(kAdd, {scaled, per_channel(node, node.cast(shift, x->dtype()), x)});
}

// The mean and variance of each channel.
std::pair<Value*, Value*> channel_moments(const Expansion& node, Value* x) {
  expect_rank(x, 1, kMaxRank);
  Sizes axes = axis_range(2, x->rank());
  axes.push_back(0);
  Value* mean = reduce_over(node, kReduceMean, x, axes);
  Value* variance = mean_square(node, node.apply(kSub, {x, mean}), axes);
  return {merge_from(node, mean, 0), merge_from(node, variance, 0)};
}

Outputs batch_norm(Expansion& node) {
  const bool training = node.flag("training_mode");
  if (!training && node.wants_output(1)) fail_training_mode();
  const double momentum = node.real("momentum", 0.9);
  Value* x = node.widen(node.input(0));
  const auto parameter = [&](size_t index) { return node.cast(node.input(index), x->dtype()); };
  const auto [mean, variance] =
      training ? channel_moments(node, x) : std::pair(parameter(3), parameter(4));
  Value* padded = node.apply(kAdd, {variance, node.real("epsilon", kDefaultEpsilon)});
  Value* scale = node.apply(kDiv, {parameter(1), node.apply(kSqrt, {padded})});
  Value* shift = node.apply(kSub, {parameter(2), node.apply(kMul, {mean, scale})});
  Value* result = nullptr;
  if (node.opset() < 9 && !node.flag("spatial", true)) {  // Parameters for each position too.
    node.expect_broadcast(shift, x->shape());
    result = node.apply(kAdd, {node.apply(kMul, {x, scale}), shift});
  } else {
    result = scale_channels(node, x, scale, shift);
  }
  result = node.cast(result, node.input(0)->dtype());
  if (!training) return {result};
  const auto running = [&](size_t index, Value* current) {
    Value* kept = node.apply(kMul, {parameter(index), momentum});
    return node.cast(node.apply(kAdd, {kept, node.apply(kMul, {current, 1 - momentum})}),
                     node.input(index)->dtype());
  };
  return {result, running(3, mean), running(4, variance)};
}

Outputs instance_norm(Expansion& node) {
  Value* x = node.widen(node.input(0));
  expect_rank(x, 2, kMaxRank);
  Value* result = normalize(node, kLayerNorm, x, 2, node.real("epsilon", kDefaultEpsilon));
  return {node.cast(scale_channels(node, result, node.input(1), node.input(2)),
                    node.input(0)->dtype())};
}

Outputs group_norm(Expansion& node) {
  Value* x = stashed(node, node.input(0));
  expect_rank(x, 2, kMaxRank);
  const int64_t groups = node.integer("num_groups");
  const Dim& channels = x->shape()[1];
  if (groups < 1 ||
      !node.builder().assumptions().equal(floor_div(channels, groups) * groups, channels)) {
    fail<ModelError>("{} channels do not form {} groups", channels.to_string(), groups);
  }
  const Dim group_size = floor_div(channels, groups) * product(axes_between(x, 2, x->rank()));
  Value* result = normalize(node, kLayerNorm, node.reshape(x, {x->shape()[0], groups, group_size}),
                            2, node.real("epsilon", kDefaultEpsilon));
  // Until opset 21 the parameters are per group.
  if (node.opset() >= 21) result = node.reshape(result, x->shape());
  result = scale_channels(node, result, node.input(1), node.input(2));
  return {node.cast(node.reshape(result, x->shape()), node.input(0)->dtype())};
}

Outputs lp_norm(Expansion& node) {
  Value* x = node.widen(node.input(0));
  const int axis = checked_axis(node.integer("axis", -1), x->rank());
  const int64_t p = node.integer("p", 2);
  Value* norm = root(node, reduce_over(node, kReduceSum, magnitude_power(node, x, p), {axis}), p);
  Value* result =
      node.apply(kWhere, {node.apply(kEqual, {norm, 0.0}), 0.0, node.apply(kDiv, {x, norm})});
  return {node.cast(result, node.input(0)->dtype())};
}

Outputs mean_variance_norm(Expansion& node) {
  Value* x = node.widen(node.input(0));
  Sizes axes = checked_axes(node.integers("axes").value_or(Sizes{0, 2, 3}), x->rank());
  if (axes.empty()) axes = axis_range(0, x->rank());
  Value* centred = node.apply(kSub, {x, reduce_over(node, kReduceMean, x, axes)});
  Value* deviation = node.apply(kSqrt, {mean_square(node, centred, axes)});
  Value* result =
      node.apply(kDiv, {centred, node.apply(kAdd, {deviation, node.real("epsilon", 1e-9)})});
  return {node.cast(result, node.input(0)->dtype())};
}

// The mean square of neighbouring channels is a pool, with the channels as a spatial axis.
Outputs local_response_norm(Expansion& node) {
  Value* x = node.widen(node.input(0));
  expect_rank(x, 2, kMaxRank);
  const int64_t size = node.integer("size");
  if (size < 1) fail<ModelError>("its attribute 'size' is {}, but must be positive", size);
  const Shape& shape = x->shape();
  Value* squares = node.reshape(node.apply(kMul, {x, x}),
                                {shape[0], 1, shape[1], product(axes_between(x, 2, x->rank()))});
  Attributes window =
      Window{{size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0}, {size / 2, 0}}.to_attributes();
  window.set("count_padding", int64_t{1});
  Value* mean = node.reshape(node.builder().add(kAveragePool, {squares}, std::move(window)), shape);
  Value* base =
      node.apply(kAdd, {node.apply(kMul, {mean, node.real("alpha", 1e-4)}), node.real("bias", 1)});
  Value* result = node.apply(kDiv, {x, node.apply(kPow, {base, node.real("beta", 0.75)})});
  return {node.cast(result, node.input(0)->dtype())};
}

constexpr auto kNormalizationTable = std::to_array<Operator>({
    {"BatchNormalization", 7, batch_norm},
    {"GroupNormalization", 18, group_norm},
    {"Hardmax", 1, along_axis<hardmax>},
    {"InstanceNormalization", 6, instance_norm},
    {"LRN", 1, local_response_norm},
    {"LayerNormalization", 17, layer_norm},
    {"LogSoftmax", 1, along_axis<log_softmax>},
    {"LpNormalization", 1, lp_norm},
    {"MeanVarianceNormalization", 9, mean_variance_norm},
    {"RMSNormalization", 23, rms_norm},
    {"SimplifiedLayerNormalization", 1, rms_norm},  // ONNX Runtime's, in this domain.
    {"Softmax", 1, along_axis<softmax>},
});

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationTable; }

}  // namespace ridgeline::onnx
