// FlexAttention: attention whose scores and weights pass through subgraphs. Those are inlined, so
// one that only adds a mask or a bias is recognised like any other spelling of attention.
#include <array>

#include "base/dtype.h"
#include "base/fail.h"
#include "formats/onnx/dynamic.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/import_node.h"
#include "ops/elementwise.h"

namespace ridgeline::onnx {
namespace {

constexpr size_t kFlexOperands = 3;

Value* modified(Expansion& node, const std::string& name, Value* x) {
  if (!node.has(name)) return x;
  const std::shared_ptr<const Model> body = read_subgraph(node, name);
  std::vector<Value*> inputs{x};
  for (int64_t i = 0; i < node.integer(kCaptures); ++i) {
    inputs.push_back(node.input(kFlexOperands + i));
  }
  if (body->signature.inputs.size() != inputs.size() || body->signature.outputs.size() != 1) {
    fail<ModelError>("its {} must have one input and one output", name);
  }
  check_supported(needed_nodes(*body, {}), nullptr);
  Value* result = nullptr;
  try {
    result = inline_graph(node.builder(), *body, std::move(inputs), nullptr)[0];
  } catch (const NeedsSegments&) {
    fail<UnsupportedError>("its {} has control flow or sizes from data; export it without", name);
  }
  node.builder().set_origins({node.name()});
  if (!result->type.is_tensor() || result->dtype() != x->dtype()) {
    fail<ModelError>("its {} turns {} into {}", name, x->type.to_string(),
                     result->type.to_string());
  }
  node.expect_shape(result, x->shape());
  return result;
}

Outputs flex_attention(Expansion& node) {
  node.ignore(kCaptures);
  const DType given = node.input(0)->dtype();
  const DType precision =
      node.dtype("softmax_precision", given == DType::kFloat64 ? given : DType::kFloat32);
  std::array<Value*, kFlexOperands> operands{};
  for (size_t i = 0; i < kFlexOperands; ++i) {
    expect_rank(node.input(i), 4, 4);
    operands[i] = node.widen(node.input(i));
    if (i == 0) continue;
    const Dim& heads = operands[0]->shape()[1];
    const Dim& own = operands[i]->shape()[1];
    const Dim group = own == heads || own == 0 ? 1 : floor_div(heads, own);
    if (!node.builder().assumptions().equal(group * own, heads)) {
      fail<ModelError>("its {} query heads are no multiple of {}", heads.to_string(),
                       own.to_string());
    }
    operands[i] = repeat_each(node, operands[i], 1, group);
  }
  const auto [queries, keys, values] = operands;
  Value* scores = node.call("MatMul", {queries, permute(node, keys, {0, 1, 3, 2})});
  scores = node.has("scale")
               ? node.apply(ops::kMul, {scores, node.real("scale")})
               : node.apply(ops::kDiv,
                            {scores, node.apply(ops::kSqrt, {size_value(node, queries->shape()[3],
                                                                        scores->dtype())})});
  scores = modified(node, "score_mod", node.cast(scores, precision));
  Value* weights = modified(node, "prob_mod", node.call("Softmax", {scores}));
  return {node.cast(node.call("MatMul", {node.cast(weights, values->dtype()), values}), given)};
}

constexpr auto kPreviewOperators = std::to_array<Operator>({{kFlexAttention, 1, flex_attention}});

}  // namespace

std::span<const Operator> preview_operators() { return kPreviewOperators; }

}  // namespace ridgeline::onnx
