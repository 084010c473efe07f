// Losses, and random draws. A draw is a hash of the node's seed and the element's position, so a
// model gives the same bits in every run and on every thread count, as it does without them.
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/dtype.h"
#include "base/hash.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

constexpr DType kWide = DType::kFloat64;

Value* likelihood_loss(Expansion& node, Value* logs) {
  expect_rank(logs, 2, kMaxRank);
  Value* labels = node.cast(node.input(1), DType::kInt64);
  Shape shape = logs->shape();
  shape.erase(shape.begin() + 1);
  node.expect_shape(labels, shape);
  Value* ignored =
      node.has("ignore_index")
          ? node.apply(kEqual, {labels, size_value(node, node.integer("ignore_index"))})
          : node.scalar(DType::kBool, 0);
  labels = node.apply(kWhere, {ignored, 0.0, labels});
  Value* weights = node.fill(node.scalar(logs->dtype(), 1), shape);
  if (Value* by_class = node.optional_input(2)) {
    node.expect_shape(by_class, {logs->shape()[1]});
    weights = pick(node, node.widen(by_class), 0, labels);
  }
  Value* picked = node.builder().add(kGatherElements, {logs, insert_axis(node, labels, 1)},
                                     {{"axis", int64_t{1}}});
  Value* losses = node.apply(kMul, {node.apply(kNeg, {node.reshape(picked, shape)}), weights});
  const auto counted = [&](Value* x) { return node.apply(kWhere, {ignored, 0.0, x}); };
  const auto total = [&](Value* x) {
    return node.reshape(reduce_over(node, kReduceSum, counted(x), axis_range(0, x->rank())), {});
  };
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  Value* result = reduction == "none" ? counted(losses) : total(losses);
  if (reduction == "mean") result = node.apply(kDiv, {result, total(weights)});
  return node.cast(result, node.input(0)->dtype());
}

Outputs negative_log_likelihood(Expansion& node) {
  return {likelihood_loss(node, node.widen(node.input(0)))};
}

Outputs softmax_cross_entropy(Expansion& node) {
  Value* logs =
      node.call("LogSoftmax", {node.widen(node.input(0))}, {attribute("axis", int64_t{1})});
  return {likelihood_loss(node, logs), node.cast(logs, node.input(0)->dtype())};
}

// Multiples of 2^-bits from 0 to below 1, by the mixing function of SplitMix64. A node without a
// seed takes its name for one.
Value* uniform_draws(Expansion& node, const Shape& shape, int bits = 53, int stream = 0) {
  Hasher seed;
  node.has("seed") ? seed.add(std::bit_cast<uint64_t>(node.real("seed"))) : seed.add(node.name());
  const auto word = [&](uint64_t value) {
    return node.builder().constant(Tensor::of<uint64_t>({}, {value}));
  };
  const auto fold = [&](Value* x, uint64_t shift) {
    return node.apply(kXor, {x, node.apply(kShiftRight, {x, word(shift)})});
  };
  Value* x = node.cast(positions(node, product(shape), 0), DType::kUint64);
  x = node.apply(kAdd,
                 {node.apply(kMul, {x, word(0x9e3779b97f4a7c15)}), word(seed.add(stream).value())});
  x = node.apply(kMul, {fold(x, 30), word(0xbf58476d1ce4e5b9)});
  x = fold(node.apply(kMul, {fold(x, 27), word(0x94d049bb133111eb)}), 31);
  x = node.cast(node.apply(kShiftRight, {x, word(64 - bits)}), kWide);
  return node.reshape(node.apply(kMul, {x, std::ldexp(1, -bits)}), shape);
}

Value* uniform(Expansion& node, const Shape& shape, DType dtype) {
  // No more bits than the type has, or a draw could round up to the bound.
  const int bits = dtype == kWide             ? 53
                   : dtype == DType::kFloat32 ? 24
                   : dtype == DType::kFloat16 ? 11
                                              : 8;
  const double low = node.real("low", 0);
  Value* spread = node.apply(kMul, {uniform_draws(node, shape, bits), node.real("high", 1) - low});
  return node.apply(kAdd, {spread, low});
}

// By Box and Muller's transform.
Value* normal(Expansion& node, const Shape& shape, DType /*dtype*/) {
  Value* log = node.apply(kLog, {node.apply(kSub, {1.0, uniform_draws(node, shape)})});
  Value* radius = node.apply(kSqrt, {node.apply(kMul, {log, -2.0})});
  Value* angle = node.apply(kMul, {uniform_draws(node, shape, 53, 1), 2 * std::numbers::pi});
  Value* unit = node.apply(kMul, {radius, node.apply(kCos, {angle})});
  return node.apply(kAdd, {node.apply(kMul, {unit, node.real("scale", 1)}), node.real("mean", 0)});
}

using Distribution = Value* (*)(Expansion& node, const Shape& shape, DType dtype);

template <Distribution draw>
Outputs of_shape(Expansion& node) {
  if (!node.has("shape")) fail<ModelError>("its attribute 'shape' is missing");
  const DType dtype = node.dtype("dtype", DType::kFloat32);
  return {node.cast(draw(node, to_shape(node.integers("shape").value_or(Sizes())), dtype), dtype)};
}

template <Distribution draw>
Outputs like_input(Expansion& node) {
  const DType dtype = node.dtype("dtype", node.input(0)->dtype());
  return {node.cast(draw(node, node.input(0)->shape(), dtype), dtype)};
}

Value* bernoulli(Expansion& node, const Shape& shape, DType /*dtype*/) {
  return node.apply(kLess, {uniform_draws(node, shape), node.cast(node.input(0), kWide)});
}

// A draw's class is the number of classes whose cumulative chance it has reached.
Outputs multinomial(Expansion& node) {
  Value* logs = node.cast(node.input(0), kWide);
  expect_rank(logs, 2, 2);
  Value* bounds = node.call("CumSum", {node.call("Softmax", {logs}), size_value(node, 1)});
  bounds = insert_axis(node, part_of(node, bounds, 1, 0, logs->shape()[1] - 1), 1);
  Value* draws = uniform_draws(node, {logs->shape()[0], node.positive("sample_size", 1), 1});
  Value* reached =
      node.cast(node.apply(kLessOrEqual, {bounds, draws}), node.dtype("dtype", DType::kInt32));
  return {join_axes(node, reduce_over(node, kReduceSum, reached, {2}), 1)};
}

constexpr auto kStatisticsTable = std::to_array<Operator>({
    {"Bernoulli", 15, like_input<bernoulli>},
    {"Multinomial", 7, multinomial},
    {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood},
    {"RandomNormal", 1, of_shape<normal>},
    {"RandomNormalLike", 1, like_input<normal>},
    {"RandomUniform", 1, of_shape<uniform>},
    {"RandomUniformLike", 1, like_input<uniform>},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
});

}  // namespace

std::span<const Operator> statistics_operators() { return kStatisticsTable; }

}  // namespace ridgeline::onnx
