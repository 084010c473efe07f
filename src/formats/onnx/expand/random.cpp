// A draw is a hash of a key and the element's position, so it is the same on every thread count. A
// node's seed is its key in every run. Without one it takes a new key each time.
#include "formats/onnx/expand/random.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "base/hash.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "ops/elementwise.h"
#include "ops/entropy.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

Value* word_constant(const Expansion& node, uint64_t value) {
  return node.builder().constant(Tensor::of<uint64_t>({}, {value}));
}

// `seed` is not read if the node has none.
Value* key_of_draws(const Expansion& node, uint64_t seed, int stream) {
  if (node.has("seed")) return word_constant(node, Hasher().add(seed).add(stream).value());
  return node.builder().add(kEntropy, {}, {{"node", fmt::format("{}:{}", node.name(), stream)}});
}

// Multiples of 2^-bits from 0 to below 1, by the mixing function of SplitMix64.
Value* keyed_draws(const Expansion& node, Value* key, const Shape& shape, int bits) {
  const auto word = [&](uint64_t value) { return word_constant(node, value); };
  const auto fold = [&](Value* x, uint64_t shift) {
    return node.apply(kXor, {x, node.apply(kShiftRight, {x, word(shift)})});
  };
  Value* x = node.cast(positions(node, product(shape), 0), DType::kUint64);
  x = node.apply(kAdd, {node.apply(kMul, {x, word(0x9e3779b97f4a7c15)}), key});
  x = node.apply(kMul, {fold(x, 30), word(0xbf58476d1ce4e5b9)});
  x = fold(node.apply(kMul, {fold(x, 27), word(0x94d049bb133111eb)}), 31);
  x = node.cast(node.apply(kShiftRight, {x, word(64 - bits)}), DType::kFloat64);
  return node.reshape(node.apply(kMul, {x, std::ldexp(1, -bits)}), shape);
}

Value* uniform_draws(Expansion& node, const Shape& shape, int bits = 53, int stream = 0) {
  const auto seed = std::bit_cast<uint64_t>(node.real("seed", 0));
  return keyed_draws(node, key_of_draws(node, seed, stream), shape, bits);
}

Value* uniform(Expansion& node, const Shape& shape, DType dtype) {
  // No more bits than the type has, or a draw could round up to the bound.
  const int bits = dtype == DType::kFloat64   ? 53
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
  return node.apply(kLess, {uniform_draws(node, shape), node.cast(node.input(0), DType::kFloat64)});
}

// A draw's class is the number of classes whose cumulative chance it has reached.
Outputs multinomial(Expansion& node) {
  Value* logs = node.cast(node.input(0), DType::kFloat64);
  expect_rank(logs, 2, 2);
  Value* bounds = node.call("CumSum", {node.call("Softmax", {logs}), size_value(node, 1)});
  bounds = insert_axis(node, part_of(node, bounds, 1, 0, logs->shape()[1] - 1), 1);
  Value* draws = uniform_draws(node, {logs->shape()[0], node.positive("sample_size", 1), 1});
  Value* reached =
      node.cast(node.apply(kLessOrEqual, {bounds, draws}), node.dtype("dtype", DType::kInt32));
  return {join_axes(node, reduce_over(node, kReduceSum, reached, {2}), 1)};
}

Outputs dropout(Expansion& node) {
  Value* x = node.input(0);
  const bool has_inputs = node.opset() >= 12;
  if (!has_inputs) node.ignore("ratio");
  const int64_t seed = has_inputs ? node.integer("seed", 0) : 0;
  Value* ratio = has_inputs ? node.optional_input(1) : nullptr;
  const Value* training = has_inputs ? node.optional_input(2) : nullptr;
  if (training == nullptr || node.number_of(training) == 0 ||
      (ratio != nullptr && scalar_of(*ratio) == 0)) {
    if (!node.wants_output(1)) return {x};
    return {x,
            node.fill(node.scalar(node.opset() < 10 ? x->dtype() : DType::kBool, 1), x->shape())};
  }
  ratio = ratio != nullptr ? node.reshape(ratio, {}) : node.scalar(DType::kFloat32, 0.5);
  Value* draws = keyed_draws(node, key_of_draws(node, seed, 0), x->shape(), 53);
  Value* kept = node.apply(kLessOrEqual, {node.cast(ratio, DType::kFloat64), draws});
  Value* wide = node.widen(x);
  Value* scaled =
      node.apply(kDiv, {wide, node.apply(kSub, {1.0, node.cast(ratio, wide->dtype())})});
  return {node.cast(node.apply(kWhere, {kept, scaled, 0.0}), x->dtype()), kept};
}

constexpr auto kRandomOperators = std::to_array<Operator>({
    {"Bernoulli", 15, like_input<bernoulli>},
    {"Dropout", 7, dropout},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, of_shape<normal>},
    {"RandomNormalLike", 1, like_input<normal>},
    {"RandomUniform", 1, of_shape<uniform>},
    {"RandomUniformLike", 1, like_input<uniform>},
});

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace ridgeline::onnx
