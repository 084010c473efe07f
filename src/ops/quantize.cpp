#include "ops/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/composite.h"
#include "ops/element_function.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/window.h"

namespace ridgeline::ops {
namespace {

enum class Recoding : uint8_t { kDivide, kMultiply, kDecode };

template <class Code>
Code nearest_code(double level, Code zero) {
  using Limits = std::numeric_limits<Code>;
  const double code = std::nearbyint(level) + zero;
  return code > Limits::min() ? static_cast<Code>(std::min<double>(code, Limits::max()))
                              : Limits::min();
}

template <Recoding kKind, class Code>
void recode_elements(const void* const* inputs, void* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const double scale = load<float>(inputs[1], i);
    const Code zero = load<Code>(inputs[2], i);
    if constexpr (kKind == Recoding::kDecode) {
      store<float>(out, i, (load<Code>(inputs[0], i) - zero) * scale);
    } else {
      const double x = load<float>(inputs[0], i);
      const double level = kKind == Recoding::kDivide ? static_cast<float>(x / scale) : x * scale;
      store<Code>(out, i, nearest_code(level, zero));
    }
  }
}

template <Recoding kKind>
ElementLoop recoding_loop(std::span<const DType> inputs, DType result) {
  if (inputs.size() != 3 || inputs[1] != DType::kFloat32 || !is_byte(inputs[2])) return nullptr;
  const auto [real, code] =
      kKind == Recoding::kDecode ? std::pair(result, inputs[0]) : std::pair(inputs[0], result);
  if (real != DType::kFloat32 || code != inputs[2]) return nullptr;
  return code == DType::kUint8 ? recode_elements<kKind, uint8_t> : recode_elements<kKind, int8_t>;
}

template <Recoding kKind>
std::vector<Type> infer_recoding(const Node& node, Assumptions& assumptions) {
  const std::array types{node.inputs[0]->dtype(), node.inputs[1]->dtype(), node.inputs[2]->dtype()};
  const DType result = kKind == Recoding::kDecode ? DType::kFloat32 : types[2];
  if (recoding_loop<kKind>(types, result) == nullptr) {
    fail<ModelError>("expected {}, a float32 scale and a zero point of the codes' 8-bit type",
                     kKind == Recoding::kDecode ? "codes" : "float32 values");
  }
  return infer_elementwise(node, result, assumptions);
}

template <Recoding kKind>
constexpr Op recoding(std::string_view name) {
  return {.name = name,
          .min_inputs = 3,
          .max_inputs = 3,
          .infer = infer_recoding<kKind>,
          .evaluate = evaluate_elementwise,
          .loop = recoding_loop<kKind>,
          .flops = output_count};
}

std::vector<Type> infer_dynamic_quantize(const Node& node, Assumptions& /*assumptions*/) {
  const Value& x = *node.inputs[0];
  if (x.dtype() != DType::kFloat32) {
    fail<ModelError>("expected float32, but got {}", dtype_name(x.dtype()));
  }
  return {{DType::kUint8, x.shape()}, {DType::kFloat32, {}}, {DType::kUint8, {}}};
}

void evaluate_dynamic_quantize(const Evaluation& call) {
  const std::span<const float> values = call.inputs[0].values<float>();
  float least = 0;
  float greatest = 0;
  for (const float x : values) {
    if (x < least || std::isnan(x)) least = x;
    greatest = std::max(greatest, x);
  }
  const DynamicScale found = DynamicScale::of(least, greatest);
  std::ranges::transform(values, call.outputs[0].mutable_values<uint8_t>().begin(),
                         [&](float x) { return nearest_code(x / found.scale, found.zero); });
  call.outputs[1].mutable_values<float>()[0] = found.scale;
  call.outputs[2].mutable_values<uint8_t>()[0] = found.zero;
}

// The shape rule of `plain` on operands that are int32.
template <const Op& kPlain>
std::vector<Type> infer_integer_product(const Node& node, Assumptions& assumptions) {
  std::array<Value, 2> wide;
  for (size_t i = 0; i < wide.size(); ++i) {
    const DType dtype = node.inputs[i]->dtype();
    if (!is_byte(dtype) || node.inputs[i + 2]->dtype() != dtype) {
      fail<ModelError>("expected 8-bit codes and zero points of their type, but got {} and {}",
                       dtype_name(dtype), dtype_name(node.inputs[i + 2]->dtype()));
    }
    wide[i].type = {DType::kInt32, node.inputs[i]->shape()};
  }
  const Node plain{.op = &kPlain, .attributes = node.attributes, .inputs = {&wide[0], &wide[1]}};
  std::vector<Type> types = kPlain.infer(plain, assumptions);
  expect_shape(*node.inputs[2], {}, "the left zero point", assumptions);
  if (node.inputs[3]->rank() > 0) {
    const Shape& right = node.inputs[1]->shape();
    expect_shape(*node.inputs[3], {node.is(kIntegerConv) ? right[0] : right.back()},
                 "the right zero point", assumptions);
  }
  return types;
}

template <const Op& kPlain>
std::vector<Value*> decompose_integer_product(Builder& builder, std::span<Value* const> inputs,
                                              const Attributes& attributes) {
  const auto centred = [&](Value* codes, Value* zero) {
    return builder.add(kSub,
                       {cast(builder, codes, DType::kInt32), cast(builder, zero, DType::kInt32)});
  };
  Value* right_zero = inputs[3];
  if (&kPlain == &kConv && right_zero->rank() > 0) {
    Shape by_filter(inputs[1]->rank(), 1);
    by_filter[0] = right_zero->shape()[0];
    right_zero = reshape(builder, right_zero, by_filter);
  }
  return {builder.add(kPlain, {centred(inputs[0], inputs[2]), centred(inputs[1], right_zero)},
                      attributes)};
}

template <const Op& kPlain>
constexpr Op integer_product(std::string_view name) {
  return {.name = name,
          .min_inputs = 4,
          .max_inputs = 4,
          .infer = infer_integer_product<kPlain>,
          .evaluate = evaluate_decomposition,
          .decompose = decompose_integer_product<kPlain>,
          .flops = [](const ConcreteShapes& shapes) { return kPlain.flops(shapes); }};
}

}  // namespace

constinit const Op kQuantize = recoding<Recoding::kDivide>("Quantize");
constinit const Op kRequantize = recoding<Recoding::kMultiply>("Requantize");
constinit const Op kDequantizeByte = recoding<Recoding::kDecode>("DequantizeByte");

constinit const Op kDynamicQuantize{
    .name = "DynamicQuantize",
    .infer = infer_dynamic_quantize,
    .evaluate = evaluate_dynamic_quantize,
    // The least, the greatest and the quotient.
    .flops = [](const ConcreteShapes& shapes) { return 3 * input_count(shapes); },
    .spans_batch = true,
};

constinit const Op kIntegerMatMul = integer_product<kMatMul>("IntegerMatMul");
constinit const Op kIntegerConv = integer_product<kConv>("IntegerConv");

DynamicScale DynamicScale::of(float least, float greatest) {
  const float range = greatest - least;
  const float scale = range == 0 ? 1 : range / std::numeric_limits<uint8_t>::max();
  return {scale, nearest_code<uint8_t>(-least / scale, 0)};
}

}  // namespace ridgeline::ops
