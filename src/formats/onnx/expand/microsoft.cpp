// The fusions that ONNX Runtime's optimisers write into a file. Each is taken apart into standard
// operators, which the rewrites and the planner fuse as they would any others.
#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/windows.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

constexpr double kSkipEpsilon = 1e-12;

// x plus the input `index`, if there is one.
Value* plus_input(Expansion& node, Value* x, size_t index) {
  Value* addend = node.optional_input(index);
  if (addend == nullptr) return x;
  node.expect_broadcast(addend, x->shape());
  return node.apply(kAdd, {x, node.cast(addend, x->dtype())});
}

template <const Op& op>
Outputs biased_gelu(Expansion& node) {
  Value* x = node.input(0);
  return {node.cast(node.apply(op, {plus_input(node, node.widen(x), 1)}), x->dtype())};
}

Outputs quick_gelu(Expansion& node) {
  return {node.call("Swish", {node.input(0)}, {attribute("alpha", node.real("alpha", 1.702))})};
}

Value* normalized(Expansion& node, std::string_view type, std::vector<Value*> inputs) {
  return node.call(type, std::move(inputs),
                   {attribute("epsilon", node.real("epsilon", kSkipEpsilon))});
}

template <bool kCentres>
Outputs skip_normalization(Expansion& node) {
  if (node.wants_output(1) || node.wants_output(2)) fail_training_mode();
  const DType dtype = node.input(0)->dtype();
  node.input(1);
  // The bias comes first, so that it joins the epilogue of the product that made the input.
  Value* sum = plus_input(node, plus_input(node, node.widen(node.input(0)), kCentres ? 4 : 3), 1);
  Value* result = kCentres ? normalized(node, "LayerNormalization",
                                        {sum, node.input(2), node.optional_input(3)})
                           : normalized(node, "RMSNormalization", {sum, node.input(2)});
  return {node.cast(result, dtype), nullptr, nullptr, node.cast(sum, dtype)};
}

Outputs embed_layer_normalization(Expansion& node) {
  node.ignore("mask_index_type");
  Value* ids = node.input(0);
  expect_rank(ids, 2, 2);
  const auto embed = [&](size_t table, Value* indices) {
    expect_rank(node.input(table), 2, 2);
    return node.widen(pick(node, node.input(table), 0, indices));
  };
  Value* places = node.optional_input(8);
  Value* sum = node.apply(
      kAdd,
      {embed(2, ids), embed(3, places != nullptr ? places : positions(node, ids->shape()[1], 0))});
  if (Value* segments = node.optional_input(1)) sum = node.apply(kAdd, {sum, embed(4, segments)});
  Value* result = normalized(node, "LayerNormalization", {sum, node.input(5), node.input(6)});
  Value* lengths = node.fill(node.scalar(DType::kInt32, 0), {ids->shape()[0]});
  if (Value* mask = node.optional_input(7)) {
    node.expect_shape(mask, ids->shape());
    lengths = join_axes(node, reduce_over(node, kReduceSum, mask, {1}), 0);
  }
  const DType dtype = node.input(2)->dtype();
  return {node.cast(result, dtype), lengths, node.cast(sum, dtype)};
}

Outputs fused_matmul(Expansion& node) {
  const auto operand = [&](size_t index, bool moves_batch, bool transposes) {
    Value* x = node.input(index);
    if (x->rank() < 2) return x;
    if (moves_batch) x = move_axis(node, x, 0, x->rank() - 2);
    return transposes ? move_axis(node, x, x->rank() - 1, x->rank() - 2) : x;
  };
  Value* result = node.call("MatMul", {operand(0, node.flag("transBatchA"), node.flag("transA")),
                                       operand(1, node.flag("transBatchB"), node.flag("transB"))});
  const double alpha = node.real("alpha", 1);
  return {alpha == 1 ? result : node.apply(kMul, {result, alpha})};
}

// The standard activation that the attribute "activation" names, if it names one.
Value* activated(Expansion& node, Value* x, std::vector<FileAttribute> parameters) {
  const std::string_view type = node.choice(
      "activation", {"Identity", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish",
                     "Elu", "Selu", "Softplus", "Softsign", "ThresholdedRelu"});
  return node.call(type, {x}, std::move(parameters));
}

Outputs fused_gemm(Expansion& node) {
  Value* result = node.call("Gemm", {node.input(0), node.input(1), node.optional_input(2)},
                            node.take({"alpha", "beta", "transA", "transB"}));
  std::vector<FileAttribute> parameters =
      node.take({"activation_alpha", "activation_beta", "activation_gamma"});
  for (FileAttribute& parameter : parameters) parameter.name.erase(0, parameter.name.find('_') + 1);
  return {activated(node, result, std::move(parameters))};
}

Outputs fused_convolution(Expansion& node) {
  Value* result =
      plus_input(node, convolve(node, node.input(0), node.input(1), node.optional_input(2)), 3);
  const auto values = node.reals("activation_params").value_or(std::vector<double>());
  if (values.size() == 2 && node.text("activation") == "Clip") {
    return {node.apply(kMin, {node.apply(kMax, {result, values[0]}), values[1]})};
  }
  std::vector<FileAttribute> parameters;
  parameters.reserve(values.size());
  for (const double value : values)
    parameters.push_back(attribute(parameters.empty() ? "alpha" : "beta", value));
  return {activated(node, result, std::move(parameters))};
}

constexpr auto kMicrosoftTable = std::to_array<Operator>({
    {"BiasGelu", 1, biased_gelu<kGelu>},
    {"EmbedLayerNormalization", 1, embed_layer_normalization},
    {"FastGelu", 1, biased_gelu<kGeluTanh>},
    {"FusedConv", 1, fused_convolution},
    {"FusedGemm", 1, fused_gemm},
    {"FusedMatMul", 1, fused_matmul},
    {"Gelu", 1, biased_gelu<kGelu>},
    {"QuickGelu", 1, quick_gelu},
    {"SkipLayerNormalization", 1, skip_normalization<true>},
    {"SkipSimplifiedLayerNormalization", 1, skip_normalization<false>},
});

}  // namespace

std::span<const Operator> microsoft_operators() { return kMicrosoftTable; }

}  // namespace ridgeline::onnx
