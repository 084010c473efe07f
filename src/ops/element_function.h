// Makes a whole elementwise operator out of a function on single elements. Only the files that
// define such operators include this.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>

#include "base/dtype.h"
#include "ops/rules.h"

namespace ridgeline::ops {

// One result, in the shape that all the node's inputs broadcast to.
std::vector<Type> infer_elementwise(const Node& node, DType result, Assumptions& assumptions);

// Runs the operator's loop over its broadcast inputs.
void evaluate_elementwise(const Evaluation& evaluation);

// One element of the result, from operands of which some are symbolic.
using SymbolicRule = std::optional<Dim> (*)(const Shape& operands);

// Elements whose operands are all constants go through the operator's loop, the others through
// `rule`, which may be null.
std::optional<Shape> track_elementwise(const Node& node, SymbolicRule rule);

template <class T>
inline constexpr bool kIsFloat = !std::is_integral_v<T>;

// Every float is read as a double, and any nonzero byte as true. Access is by bytes, because the
// output may lie over an input of another type.
template <class T>
auto load(const void* elements, int64_t index) {
  std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> element;
  std::memcpy(&element, static_cast<const T*>(elements) + index, sizeof(T));
  if constexpr (std::is_class_v<T>) {
    return static_cast<double>(static_cast<float>(element));
  } else {
    return static_cast<std::conditional_t<kIsFloat<T>, double, T>>(element);
  }
}

template <class T, class From>
void store(void* elements, int64_t index, From value) {
  const auto element = static_cast<T>(value);  // NOLINT(bugprone-signed-char-misuse): it wraps.
  std::memcpy(static_cast<T*>(elements) + index, &element, sizeof(T));
}

// `Function` takes `kArity` elements of one type. If it returns bool, so does the operator.
template <Domain kDomain, int kArity, class Function>
struct ElementFunction {
  static constexpr bool gives_bools() {
    using Sample = std::conditional_t<admits(kDomain, true, false), double, int64_t>;
    if constexpr (kArity == 1) {
      return std::is_same_v<std::invoke_result_t<Function, Sample>, bool>;
    } else {
      return std::is_same_v<std::invoke_result_t<Function, Sample, Sample>, bool>;
    }
  }

  static DType result_of(DType dtype) { return gives_bools() ? DType::kBool : dtype; }

  static std::vector<Type> infer(const Node& node, Assumptions& assumptions) {
    return infer_elementwise(node, result_of(common_dtype(node, kDomain)), assumptions);
  }

  template <class T>
  static void run(const void* const* inputs, void* out, int64_t count) {
    using Result = std::conditional_t<gives_bools(), bool, T>;
    const void* a = inputs[0];
    [[maybe_unused]] const void* b = inputs[kArity - 1];
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kArity == 1) {
        store<Result>(out, i, Function{}(load<T>(a, i)));
      } else {
        store<Result>(out, i, Function{}(load<T>(a, i), load<T>(b, i)));
      }
    }
  }

  static ElementLoop loop(std::span<const DType> inputs, DType result) {
    if (inputs.size() != kArity || inputs.back() != inputs[0] || result != result_of(inputs[0])) {
      return nullptr;
    }
    return visit_dtype(inputs[0], []<class T>(std::type_identity<T>) -> ElementLoop {
      if constexpr (admits(kDomain, kIsFloat<T>, std::is_same_v<T, bool>)) {
        return run<T>;
      } else {
        return nullptr;
      }
    });
  }
};

// `Rule` is a lambda that serves as the SymbolicRule.
template <Domain kDomain, int kArity, class Function, class Rule = std::nullptr_t>
constexpr Op elementwise(std::string_view name, Function /*function*/, Rule /*rule*/ = {}) {
  using Definition = ElementFunction<kDomain, kArity, Function>;
  return {.name = name,
          .min_inputs = kArity,
          .max_inputs = kArity,
          .infer = Definition::infer,
          .evaluate = evaluate_elementwise,
          .track = [](const Node& node) { return track_elementwise(node, Rule{}); },
          .loop = Definition::loop,
          .flops = output_count};
}

constexpr Op commutative(Op op) {
  op.commutative = true;
  return op;
}

}  // namespace ridgeline::ops
