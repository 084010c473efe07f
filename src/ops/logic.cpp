// Bitwise operators, comparisons and Where.
#include <climits>

#include "ops/element_function.h"
#include "ops/elementwise.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

using enum Domain;
using Tracked = std::optional<Dim>;

template <class T>
T inverted(T x) {
  if constexpr (std::is_same_v<T, bool>) {
    return !x;
  } else {
    return static_cast<T>(~x);
  }
}

template <class T>
bool shifts_out(T count) {
  return wrapping(count) >= sizeof(T) * CHAR_BIT;
}

template <class T>
T shifted_right(T x, T count) {
  // In two steps, a full shift leaves the sign in every bit and is defined.
  return static_cast<T>(shifts_out(count) ? x >> (sizeof(T) * CHAR_BIT - 1) >> 1 : x >> count);
}

bool always_less(const Dim& a, const Dim& b) {
  return a.range().high < b.range().low || always_at_most(a + 1, b);
}

Tracked decided(bool always, bool never) {
  if (!always && !never) return std::nullopt;
  return always ? 1 : 0;
}

std::vector<Type> infer_where(const Node& node, Assumptions& assumptions) {
  if (node.inputs[0]->dtype() != DType::kBool) {
    fail<ModelError>("expected a bool condition, but got {}", dtype_name(node.inputs[0]->dtype()));
  }
  return infer_elementwise(node, common_dtype(node, kAll, 1), assumptions);
}

template <class Bits>
void choose(const void* const* inputs, void* out, int64_t count) {
  const void* condition = inputs[0];
  const void* if_true = inputs[1];
  const void* if_false = inputs[2];
  for (int64_t i = 0; i < count; ++i) {
    store<Bits>(out, i, load<Bits>(load<bool>(condition, i) ? if_true : if_false, i));
  }
}

ElementLoop where_loop(std::span<const DType> inputs, DType result) {
  if (inputs.size() != 3 || inputs[0] != DType::kBool || inputs[1] != result ||
      inputs[2] != result) {
    return nullptr;
  }
  switch (dtype_size(result)) {
    case 1:
      return choose<uint8_t>;
    case 2:
      return choose<uint16_t>;
    case 4:
      return choose<uint32_t>;
    default:
      return choose<uint64_t>;
  }
}

std::optional<Shape> track_where(const Node& node) {
  return track_elementwise(node, [](const Shape& x) -> Tracked {
    if (!x[0].is_constant()) return std::nullopt;
    return x[0] != 0 ? x[1] : x[2];
  });
}

}  // namespace

constinit const Op kNot =
    elementwise<kIntegersAndBools, 1>("Not", [](auto x) { return inverted(x); });
constinit const Op kAnd =
    commutative(elementwise<kIntegersAndBools, 2>("And", [](auto a, auto b) { return a & b; }));
constinit const Op kOr =
    commutative(elementwise<kIntegersAndBools, 2>("Or", [](auto a, auto b) { return a | b; }));
constinit const Op kXor =
    commutative(elementwise<kIntegersAndBools, 2>("Xor", [](auto a, auto b) { return a ^ b; }));

constinit const Op kShiftLeft = elementwise<kIntegers, 2>(
    "ShiftLeft", [](auto x, auto count) { return shifts_out(count) ? 0 : wrapping(x) << count; });
constinit const Op kShiftRight = elementwise<kIntegers, 2>(
    "ShiftRight", [](auto x, auto count) { return shifted_right(x, count); });

constinit const Op kEqual = commutative(elementwise<kAll, 2>(
    "Equal", [](auto a, auto b) { return a == b; },
    [](const Shape& x) {
      return decided(x[0] == x[1], always_less(x[0], x[1]) || always_less(x[1], x[0]));
    }));

constinit const Op kLess = elementwise<kAll, 2>(
    "Less", [](auto a, auto b) { return a < b; },
    [](const Shape& x) { return decided(always_less(x[0], x[1]), always_at_most(x[1], x[0])); });

constinit const Op kLessOrEqual = elementwise<kAll, 2>(
    "LessOrEqual", [](auto a, auto b) { return a <= b; },
    [](const Shape& x) { return decided(always_at_most(x[0], x[1]), always_less(x[1], x[0])); });

constinit const Op kWhere{
    .name = "Where",
    .min_inputs = 3,
    .max_inputs = 3,
    .infer = infer_where,
    .evaluate = evaluate_elementwise,
    .track = track_where,
    .loop = where_loop,
    .flops = output_count,
};

}  // namespace ridgeline::ops
