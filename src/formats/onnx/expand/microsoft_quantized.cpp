// ONNX Runtime's quantised operators. Most are a float operator between DequantizeLinear and
// QuantizeLinear, which the rewrites then treat as they do a QDQ model.
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/integer_products.h"
#include "formats/onnx/expand/weight_only.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"

namespace ridgeline::onnx {
namespace {

Value* per_tensor(Expansion& node, std::string_view type, Value* x, size_t scale, size_t zero) {
  Value* point = node.optional_input(zero);
  return node.call(type, {x, single(node, node.input(scale), "scale"),
                          point != nullptr ? single(node, point, "zero point") : nullptr});
}

// Input `index`, which its scale and zero point follow.
Value* real_input(Expansion& node, size_t index) {
  return per_tensor(node, "DequantizeLinear", node.input(index), index + 1, index + 2);
}

// x as codes of the type of input `like`, by the scale at `index` and the zero point after it.
Value* coded_result(Expansion& node, Value* x, size_t index, size_t like = 0) {
  const DType dtype = node.input(like)->dtype();
  Value* zero = node.optional_input(index + 1);
  expect_zero_type(zero, dtype);
  return node.call("QuantizeLinear", {x, single(node, node.input(index), "result's scale"),
                                      zero != nullptr ? single(node, zero, "result's zero point")
                                                      : node.scalar(dtype, 0)});
}

// All the outputs of one of ONNX Runtime's float operators.
Outputs call_microsoft(const Expansion& node, std::string_view type, std::vector<Value*> inputs,
                       std::vector<FileAttribute> attributes) {
  FileNode file{.name = node.name(),
                .type = std::string(type),
                .domain = "com.microsoft",
                .opset = 1,
                .attributes = std::move(attributes)};
  for (size_t i = 0; i < node.output_count(); ++i) {
    file.output_ids.push_back(node.wants_output(i) ? 0 : kAbsent);
  }
  Expansion inner(file, std::move(inputs), node.builder());
  Outputs outputs = find_operator(file.domain, type)->expand(inner);
  inner.check_complete(outputs);
  return outputs;
}

Outputs microsoft_quantize(Expansion& node) {
  return {node.call("QuantizeLinear", {node.input(0), node.input(1), node.optional_input(2)},
                    node.take({"axis"}))};
}

template <const Op& kOp>
Outputs linear_binary(Expansion& node) {
  return {coded_result(node, node.apply(kOp, {real_input(node, 0), real_input(node, 3)}), 6)};
}

Outputs linear_sigmoid(Expansion& node) {
  return {coded_result(node, node.apply(ops::kSigmoid, {real_input(node, 0)}), 3)};
}

Outputs linear_leaky_relu(Expansion& node) {
  return {
      coded_result(node, node.call("LeakyRelu", {real_input(node, 0)}, node.take({"alpha"})), 3)};
}

Outputs linear_softmax(Expansion& node) {
  Value* x = real_input(node, 0);
  const int axis = checked_axis(node.integer("axis", -1), x->rank());
  // Before opset 13 it ran over all the axes from that one on.
  Value* lines = node.integer("opset") < 13 ? merge_from(node, x, axis) : x;
  Value* weights = node.call("Softmax", {lines}, {attribute("axis", int64_t{axis})});
  return {coded_result(node, node.reshape(weights, x->shape()), 3)};
}

Outputs linear_concat(Expansion& node) {
  const size_t count = node.all_inputs().size();
  if (count < 5 || count % 3 != 2) {
    fail<ModelError>(
        "it has {} inputs, but needs a scale and a zero point for its result and for "
        "each tensor",
        count);
  }
  std::vector<Value*> parts;
  for (size_t index = 2; index < count; index += 3) parts.push_back(real_input(node, index));
  return {coded_result(node, node.call("Concat", std::move(parts), node.take({"axis"})), 0, 2)};
}

Outputs linear_where(Expansion& node) {
  Value* chosen =
      node.apply(ops::kWhere, {node.input(0), real_input(node, 1), real_input(node, 4)});
  return {coded_result(node, chosen, 7, 1)};
}

// Gives `body` input 0 with its channels first, and puts them back in its result.
template <class Body>
Outputs with_channels_first(Expansion& node, const Body& body) {
  Value* x = node.input(0);
  expect_rank(x, 3, kMaxRank);
  if (!node.flag("channels_last")) return {body(x)};
  return {move_axis(node, body(move_axis(node, x, x->rank() - 1, 1)), 1, x->rank() - 1)};
}

Outputs linear_pool(Expansion& node, std::string_view type, std::vector<FileAttribute> attributes) {
  return with_channels_first(node, [&](Value* x) {
    return coded_result(
        node, node.call(type, {per_tensor(node, "DequantizeLinear", x, 1, 2)}, attributes), 3);
  });
}

Outputs linear_global_average(Expansion& node) {
  return linear_pool(node, "GlobalAveragePool", {});
}

Outputs linear_average_pool(Expansion& node) {
  return linear_pool(
      node, "AveragePool",
      node.take({"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"}));
}

Outputs microsoft_linear_conv(Expansion& node) {
  return with_channels_first(node, [&](Value* x) { return linear_convolution(node, x); });
}

Value* scaled_product(const Expansion& node, Codes left, Value* left_scale, Codes right,
                      Value* right_scale, Value* bias) {
  Value* sums = integer_matmul(node, left, right);
  Value* result = node.apply(ops::kMul, {node.cast(sums, DType::kFloat32),
                                         matmul_scale(node, sums, left_scale, right_scale)});
  if (bias != nullptr) {
    node.expect_broadcast(bias, result->shape());
    result = node.apply(ops::kAdd, {result, node.cast(bias, DType::kFloat32)});
  }
  return node.cast(result, right_scale->dtype());
}

Outputs dynamic_quantize_matmul(Expansion& node) {
  const Outputs left = node.builder().add_node(ops::kDynamicQuantize, {node.input(0)})->outputs;
  return {scaled_product(node, {left[0], left[2]}, left[1], {node.input(1), node.optional_input(3)},
                         node.input(2), node.optional_input(4))};
}

Outputs matmul_integer_to_float(Expansion& node) {
  return {scaled_product(node, {node.input(0), node.optional_input(4)}, node.input(2),
                         {node.input(1), node.optional_input(5)}, node.input(3),
                         node.optional_input(6))};
}

Outputs quantized_gemm(Expansion& node) {
  const auto matrix = [&](size_t index, std::string_view flag) {
    expect_rank(node.input(index), 2, 2);
    return node.flag(flag) ? permute(node, node.input(index), {1, 0}) : node.input(index);
  };
  Value* sums = integer_matmul(node, {matrix(0, "transA"), node.optional_input(2)},
                               {matrix(3, "transB"), node.optional_input(5)});
  if (Value* bias = node.optional_input(6)) {
    node.expect_broadcast(bias, sums->shape());
    sums = node.apply(ops::kAdd, {sums, bias});
  }
  Value* left_scale = single(node, node.input(1), "left scale");
  Value* scale = matmul_scale(
      node, sums, node.apply(ops::kMul, {left_scale, node.real("alpha", 1)}), node.input(4));
  if (node.optional_input(7) == nullptr && node.optional_input(8) == nullptr) {
    return {node.apply(ops::kMul, {node.cast(sums, DType::kFloat32), scale})};
  }
  return {requantized(node, sums, scale, single(node, node.input(7), "result's scale"),
                      single(node, node.input(8), "result's zero point"))};
}

Outputs quantized_attention(Expansion& node) {
  expect_rank(node.input(1), 2, 2);
  Value* weights =
      node.call("DequantizeLinear", {node.input(1), node.input(4), node.optional_input(7)});
  return call_microsoft(node, "Attention",
                        {per_tensor(node, "DequantizeLinear", node.input(0), 3, 6), weights,
                         node.input(2), node.optional_input(5), node.optional_input(8)},
                        node.take({"do_rotary", "mask_filter_value", "num_heads",
                                   "past_present_share_buffer", "scale", "unidirectional"}));
}

// Five tensors, the mask, their five scales and their five zero points.
Outputs quantized_embedding(Expansion& node) {
  std::vector<Value*> inputs{node.input(0), node.optional_input(1)};
  for (size_t index = 2; index < 7; ++index) {
    Value* codes = node.optional_input(index);
    inputs.push_back(codes != nullptr
                         ? per_tensor(node, "DequantizeLinear", codes, index + 6, index + 11)
                         : nullptr);
  }
  inputs.push_back(node.optional_input(7));
  return call_microsoft(node, "EmbedLayerNormalization", std::move(inputs), node.take({"epsilon"}));
}

constexpr auto kMicrosoftQuantizedTable = std::to_array<Operator>({
    {"DequantizeLinear", 1, dequantize_linear},
    {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul},
    {"MatMulIntegerToFloat", 1, matmul_integer_to_float},
    {"QAttention", 1, quantized_attention},
    {"QEmbedLayerNormalization", 1, quantized_embedding},
    {"QGemm", 1, quantized_gemm},
    {"QLinearAdd", 1, linear_binary<ops::kAdd>},
    {"QLinearAveragePool", 1, linear_average_pool},
    {"QLinearConcat", 1, linear_concat},
    {"QLinearConv", 1, microsoft_linear_conv},
    {"QLinearGlobalAveragePool", 1, linear_global_average},
    {"QLinearLeakyRelu", 1, linear_leaky_relu},
    {"QLinearMul", 1, linear_binary<ops::kMul>},
    {"QLinearSigmoid", 1, linear_sigmoid},
    {"QLinearSoftmax", 1, linear_softmax},
    {"QLinearWhere", 1, linear_where},
    {"QuantizeLinear", 1, microsoft_quantize},
});

}  // namespace

std::span<const Operator> microsoft_quantized_operators() { return kMicrosoftQuantizedTable; }

}  // namespace ridgeline::onnx
