// The decomposition copies the cache, as any graph of pure operators must. The costs are those of
// a kernel that does not: it reads the positions in sight once, and writes only the new ones.
#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "ops/composite.h"
#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/rules.h"
#include "ops/sources.h"

namespace ridgeline::ops {
namespace {

enum Port : uint8_t { kQueries, kKeys, kValues, kKeyCache, kValueCache };

constexpr int kSoftcapFlops = 3;

struct Sight {
  explicit Sight(const Attributes& attributes)
      : past(attributes.dims("past").at(0)), window(attributes.integer("window")) {}

  // Of `positions` that end with a query's own, those that it sees.
  Dim within_window(const Dim& positions) const {
    return window == 0 ? positions : min(positions, window);
  }

  // The earlier positions that the first new token sees. Later ones see no others.
  Dim cached() const { return within_window(past + 1) - 1; }

  Dim past;
  int64_t window;
};

std::vector<Type> infer_cached_attention(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, Domain::kFloats);
  for (const Value* input : node.inputs) {
    if (input->rank() != 4) {
      fail<ModelError>("expected inputs of rank 4, but got {}", format_shape(input->shape()));
    }
  }
  const Shape& q = node.inputs[kQueries]->shape();
  const Dim key_heads = node.inputs[kKeys]->shape()[2];
  const Dim slots = node.inputs[kKeyCache]->shape()[2];
  const Dim value_depth = node.inputs[kValues]->shape()[3];
  const auto expect = [&](Port port, std::string_view what, const Shape& shape) {
    expect_shape(*node.inputs[port], shape, what, assumptions);
  };
  expect(kKeys, "keys", {q[0], q[1], key_heads, q[3]});
  expect(kValues, "values", {q[0], q[1], key_heads, value_depth});
  expect(kKeyCache, "a key cache", {q[0], key_heads, slots, q[3]});
  expect(kValueCache, "a value cache", {q[0], key_heads, slots, value_depth});
  if (key_heads == 0 || !assumptions.equal(floor_div(q[2], key_heads) * key_heads, q[2])) {
    fail<ModelError>("expected key heads that divide the {} query heads, but got {}",
                     q[2].to_string(), key_heads.to_string());
  }
  const Sight sight(node.attributes);
  if (sight.window < 0 || !assumptions.at_most(0, sight.past)) {
    fail<ModelError>("expected a window and a past from 0, but got {} and {}", sight.window,
                     sight.past.to_string());
  }
  const Dim needed = sight.within_window(sight.past + q[1]);
  if (!assumptions.at_most(needed, slots)) {
    fail<ModelError>("the cache is full: it has {} slots and needs {}", slots.to_string(),
                     needed.to_string());
  }
  return {{dtype, {q[0], q[1], q[2], value_depth}},
          node.inputs[kKeyCache]->type,
          node.inputs[kValueCache]->type};
}

Value* size_of(Builder& builder, const Dim& size) { return dims(builder, {size}, {}); }

Value* take_positions(Builder& builder, Value* heads, Value* indices) {
  return builder.add(kGather, {heads, indices}, {{"axis", int64_t{2}}});
}

// Every position that some query sees, in order: [batch, key heads, 1, positions, depth].
Value* in_sight(Builder& builder, Value* cache, Value* fresh, const Sight& sight) {
  Value* positions = iota(builder, sight.past - sight.cached(), 1, sight.cached());
  Value* slots = builder.add(kMod, {positions, size_of(builder, cache->shape()[2])});
  Value* all = concat(builder, {take_positions(builder, cache, slots), fresh}, 2);
  Shape shape = all->shape();
  shape.insert(shape.begin() + 2, 1);
  return widened(builder, reshape(builder, all, shape));
}

// Each slot takes the last new position that falls on it, if any does.
Value* updated(Builder& builder, Value* cache, Value* fresh, const Sight& sight) {
  const Dim slots = cache->shape()[2];
  const Dim tokens = fresh->shape()[2];
  Value* age = builder.add(
      kMod, {iota(builder, sight.past + tokens - 1, -1, slots), size_of(builder, slots)});
  Value* source =
      builder.add(kWhere, {builder.add(kLess, {age, size_of(builder, tokens)}),
                           builder.add(kSub, {size_of(builder, slots + tokens - 1), age}),
                           iota(builder, 0, 1, slots)});
  return take_positions(builder, concat(builder, {cache, fresh}, 2), source);
}

Value* hide_unseen(Builder& builder, Value* scores, const Sight& sight) {
  const Dim tokens = scores->shape()[3];
  Value* own = reshape(builder, iota(builder, sight.cached(), 1, tokens), {tokens, 1});
  Value* age = builder.add(kSub, {own, iota(builder, 0, 1, scores->shape()[4])});
  Value* seen = builder.add(kLessOrEqual, {size_of(builder, 0), age});
  if (sight.window != 0) {
    seen = builder.add(kAnd, {seen, builder.add(kLess, {age, size_of(builder, sight.window)})});
  }
  Value* hidden = builder.scalar(scores->dtype(), -std::numeric_limits<double>::infinity());
  return builder.add(kWhere, {seen, scores, hidden});
}

std::vector<Value*> decompose_cached_attention(Builder& builder, std::span<Value* const> inputs,
                                               const Attributes& attributes) {
  const Sight sight(attributes);
  const auto by_head = [&](Port port) { return transpose(builder, inputs[port], {0, 2, 1, 3}); };
  Value* k = by_head(kKeys);
  Value* v = by_head(kValues);
  const Shape q = inputs[kQueries]->shape();
  const Dim key_heads = k->shape()[1];
  Value* groups = reshape(builder, widened(builder, by_head(kQueries)),
                          {q[0], key_heads, floor_div(q[2], key_heads), q[1], q[3]});

  Value* keys = transpose(builder, in_sight(builder, inputs[kKeyCache], k, sight), {0, 1, 2, 4, 3});
  Value* scale = builder.scalar(groups->dtype(), attributes.real("scale"));
  Value* scores = builder.add(kMul, {builder.add(kMatMul, {groups, keys}), scale});
  if (attributes.real("softcap") != 0) {
    Value* cap = builder.scalar(groups->dtype(), attributes.real("softcap"));
    scores = builder.add(kMul, {builder.add(kTanh, {builder.add(kDiv, {scores, cap})}), cap});
  }
  Value* weights =
      builder.add(kSoftmax, {hide_unseen(builder, scores, sight)}, {{"axis", int64_t{4}}});
  Value* result = builder.add(kMatMul, {weights, in_sight(builder, inputs[kValueCache], v, sight)});
  result = reshape(builder, result, {q[0], q[2], q[1], v->shape()[3]});
  return {cast(builder, transpose(builder, result, {0, 2, 1, 3}), inputs[kQueries]->dtype()),
          updated(builder, inputs[kKeyCache], k, sight),
          updated(builder, inputs[kValueCache], v, sight)};
}

// Only the scores that a query sees count.
double cached_attention_flops(const ConcreteShapes& shapes) {
  const Sight sight(shapes.attributes);
  const auto scores_up_to = [&](int64_t positions) {
    const auto rising = static_cast<double>(sight.within_window(positions).constant());
    return rising * (rising + 1) / 2 + (static_cast<double>(positions) - rising) * rising;
  };
  const Sizes& q = shapes.inputs[kQueries];
  const int64_t past = sight.past.constant();
  const double scores = scores_up_to(past + q[1]) - scores_up_to(past);
  const int64_t each = 2 * (q[3] + shapes.inputs[kValues][3]) + kSoftmaxFlops +
                       (shapes.attributes.real("softcap") != 0 ? kSoftcapFlops : 0);
  return static_cast<double>(q[0] * q[2]) * scores * static_cast<double>(each);
}

double elements_in(const Sizes& cache, int64_t positions) {
  return static_cast<double>(cache[0] * cache[1] * std::min(positions, cache[2]) * cache[3]);
}

double elements_read(const ConcreteShapes& shapes, int input) {
  if (input < kKeyCache) return static_cast<double>(element_count(shapes.inputs[input]));
  return elements_in(shapes.inputs[input], Sight(shapes.attributes).cached().constant());
}

std::optional<int> updated_input(int output) {
  return output == 0 ? std::nullopt : std::optional(kKeyCache + output - 1);
}

double elements_updated(const ConcreteShapes& shapes, int output) {
  return elements_in(shapes.outputs[output], shapes.inputs[kQueries][1]);
}

}  // namespace

constinit const Op kCachedAttention{
    .name = "CachedAttention",
    .min_inputs = 5,
    .max_inputs = 5,
    .infer = infer_cached_attention,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_cached_attention,
    .flops = cached_attention_flops,
    .elements_read = elements_read,
    .updated_input = updated_input,
    .elements_updated = elements_updated,
};

}  // namespace ridgeline::ops
