#include "ops/composite.h"

#include <limits>
#include <utility>

#include "base/dtype.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/rules.h"
#include "ops/sources.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

template <int kEach>
double flops_per_element(const ConcreteShapes& shapes) {
  return kEach * output_count(shapes);
}

std::vector<Type> infer_softmax(const Node& node, Assumptions& /*assumptions*/) {
  axis_of(node);
  return {{common_dtype(node, Domain::kFloats), node.inputs[0]->shape()}};
}

std::vector<Value*> decompose_softmax(Builder& builder, std::span<Value* const> inputs,
                                      const Attributes& attributes) {
  const Sizes axes{attributes.integer("axis")};
  Value* x = widened(builder, inputs[0]);
  Value* weights =
      builder.add(kExp, {builder.add(kSub, {x, reduce(builder, kReduceMax, x, axes)})});
  Value* result = builder.add(kDiv, {weights, reduce(builder, kReduceSum, weights, axes)});
  return {cast(builder, result, inputs[0]->dtype())};
}

std::vector<Type> infer_norm(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, Domain::kFloats);
  expect_min_rank(*node.inputs[0], 1, "an input");
  Shape shape = node.inputs[0]->shape();
  for (const Value* vector : std::span(node.inputs).subspan(1)) {
    if (vector->rank() != 1 || !assumptions.equal(shape.back(), vector->shape()[0])) {
      fail<ModelError>("expected a scale or bias of shape [{}], but got {}",
                       shape.back().to_string(), format_shape(vector->shape()));
    }
    shape.back() = Assumptions::simpler(shape.back(), vector->shape()[0]);
  }
  return {{dtype, shape}};
}

Value* row_mean(Builder& builder, Value* x) {
  return reduce(builder, kReduceMean, x, {x->rank() - 1});
}

// x / sqrt(mean(x²) + epsilon) · scale
Value* normalized(Builder& builder, Value* x, Value* scale, const Attributes& attributes) {
  Value* mean_square = row_mean(builder, builder.add(kMul, {x, x}));
  Value* epsilon = builder.scalar(x->dtype(), attributes.real("epsilon"));
  Value* root = builder.add(kSqrt, {builder.add(kAdd, {mean_square, epsilon})});
  return builder.add(kMul, {builder.add(kDiv, {x, root}), widened(builder, scale)});
}

std::vector<Value*> decompose_layer_norm(Builder& builder, std::span<Value* const> inputs,
                                         const Attributes& attributes) {
  Value* x = widened(builder, inputs[0]);
  Value* centered = builder.add(kSub, {x, row_mean(builder, x)});
  Value* scaled = normalized(builder, centered, inputs[1], attributes);
  Value* result = builder.add(kAdd, {scaled, widened(builder, inputs[2])});
  return {cast(builder, result, inputs[0]->dtype())};
}

std::vector<Value*> decompose_rms_norm(Builder& builder, std::span<Value* const> inputs,
                                       const Attributes& attributes) {
  Value* result = normalized(builder, widened(builder, inputs[0]), inputs[1], attributes);
  return {cast(builder, result, inputs[0]->dtype())};
}

std::vector<Type> infer_attention(const Node& node, Assumptions& assumptions) {
  const DType dtype = node.inputs[0]->dtype();
  for (size_t port = 0; port < node.inputs.size(); ++port) {
    const Value* input = node.inputs[port];
    const bool selects = port >= 3 && input->dtype() == DType::kBool;
    if (!is_float(dtype) || (input->dtype() != dtype && !selects)) {
      fail<ModelError>("expected floats of one type, but got {} and {}", dtype_name(dtype),
                       dtype_name(input->dtype()));
    }
    if (input->rank() != 4) {
      fail<ModelError>("expected inputs of rank 4, but got {}", format_shape(input->shape()));
    }
  }
  const Shape& q = node.inputs[0]->shape();
  const Shape& k = node.inputs[1]->shape();
  const Shape& v = node.inputs[2]->shape();
  const Dim key_batch = same_size(k[0], v[0], "the batch sizes of K and V", assumptions);
  const Dim batch = same_size(q[0], key_batch, "the batch sizes of Q and K", assumptions);
  const Dim key_heads = same_size(k[1], v[1], "the head counts of K and V", assumptions);
  const Dim keys = same_size(k[2], v[2], "the lengths of K and V", assumptions);
  same_size(q[3], k[3], "the depths of Q and K", assumptions);
  if (q[1] != key_heads &&
      (key_heads == 0 || !assumptions.equal(floor_div(q[1], key_heads) * key_heads, q[1]))) {
    fail<ModelError>("expected key heads that divide the {} query heads, but got {}",
                     q[1].to_string(), key_heads.to_string());
  }
  for (const Value* mask : std::span(node.inputs).subspan(3)) {
    expect_broadcast(mask->shape(), {batch, q[1], q[2], keys}, assumptions);
  }
  return {{dtype, {batch, q[1], q[2], v[3]}}};
}

// Multiplies each head of `rows` by its key head of `matrix`. The heads that share one are stacked
// as further rows, so that it need not be repeated.
Value* multiply_heads(Builder& builder, Value* rows, Value* matrix) {
  const Shape shape = rows->shape();
  const Dim key_heads = matrix->shape()[1];
  if (shape[1] == key_heads) return builder.add(kMatMul, {rows, matrix});
  const Dim stacked = floor_div(shape[1], key_heads) * shape[2];
  Value* result = builder.add(
      kMatMul, {reshape(builder, rows, {shape[0], key_heads, stacked, shape[3]}), matrix});
  return reshape(builder, result, {result->shape()[0], shape[1], shape[2], result->shape()[3]});
}

Value* hide_later_keys(Builder& builder, Value* scores) {
  const Dim queries = scores->shape()[2];
  const Dim keys = scores->shape()[3];
  Value* last_key = reshape(builder, iota(builder, keys - queries, 1, queries), {queries, 1});
  Value* visible = builder.add(kLessOrEqual, {iota(builder, 0, 1, keys), last_key});
  Value* hidden = builder.scalar(scores->dtype(), -std::numeric_limits<double>::infinity());
  return builder.add(kWhere, {visible, scores, hidden});
}

std::vector<Value*> decompose_attention(Builder& builder, std::span<Value* const> inputs,
                                        const Attributes& attributes) {
  Value* q = widened(builder, inputs[0]);
  Value* k = transpose(builder, widened(builder, inputs[1]), {0, 1, 3, 2});
  Value* scale = builder.scalar(q->dtype(), attributes.real("scale"));
  Value* scores = builder.add(kMul, {multiply_heads(builder, q, k), scale});
  if (attributes.has("softcap")) {
    Value* cap = builder.scalar(q->dtype(), attributes.real("softcap"));
    scores = builder.add(kMul, {builder.add(kTanh, {builder.add(kDiv, {scores, cap})}), cap});
  }
  for (Value* mask : inputs.subspan(3)) {
    if (mask->dtype() == DType::kBool) {
      Value* hidden = builder.scalar(q->dtype(), attributes.real("hidden"));
      scores = builder.add(kWhere, {mask, scores, hidden});
    } else {
      scores = builder.add(kAdd, {scores, widened(builder, mask)});
    }
  }
  if (attributes.integer("causal") != 0) scores = hide_later_keys(builder, scores);
  Value* weights = builder.add(kSoftmax, {scores}, {{"axis", int64_t{3}}});
  if (attributes.integer("nan_to_zero") != 0) {
    weights = builder.add(kWhere,
                          {builder.add(kIsNaN, {weights}), builder.scalar(q->dtype(), 0), weights});
  }
  Value* result = multiply_heads(builder, weights, widened(builder, inputs[2]));
  return {cast(builder, result, inputs[0]->dtype())};
}

double attention_flops(const ConcreteShapes& shapes) {
  const Sizes& q = shapes.inputs[0];
  const Sizes& v = shapes.inputs[2];
  const double scores = static_cast<double>(count_between(q, 0, 3)) * static_cast<double>(v[2]);
  return scores * static_cast<double>(2 * (q[3] + v[3]) + kSoftmaxFlops);
}

// Runs each node's reference evaluation, and lets go of each tensor after its last use.
std::vector<Tensor> run_graph(const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<Tensor> tensors(graph.value_id_limit());
  std::vector<size_t> uses(graph.value_id_limit());
  const auto use = [&](const Value* value) {
    if (value->is_constant()) return value->constant->evaluate();
    const bool last = ++uses[value->id] == value->users.size() && !value->is_output;
    return last ? std::exchange(tensors[value->id], {}) : tensors[value->id];
  };
  for (size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs()[i]->id] = inputs[i];
  for (const Node* node : graph.nodes()) {
    std::vector<Tensor> operands;
    std::vector<Type> types;
    operands.reserve(node->inputs.size());
    types.reserve(node->outputs.size());
    for (const Value* input : node->inputs) operands.push_back(use(input));
    for (const Value* output : node->outputs) types.push_back(output->type);
    const std::vector<Tensor> results = evaluate_op(*node->op, node->attributes, operands, types);
    for (size_t i = 0; i < results.size(); ++i) tensors[node->outputs[i]->id] = results[i];
  }
  std::vector<Tensor> outputs;
  for (const Graph::Output& output : graph.outputs()) outputs.push_back(use(output.value));
  return outputs;
}

}  // namespace

constinit const Op kSoftmax{
    .name = "Softmax",
    .infer = infer_softmax,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_softmax,
    .flops = flops_per_element<kSoftmaxFlops>,
};

constinit const Op kLayerNorm{
    .name = "LayerNorm",
    .min_inputs = 3,
    .max_inputs = 3,
    .infer = infer_norm,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_layer_norm,
    .flops = flops_per_element<7>,
};

constinit const Op kRmsNorm{
    .name = "RmsNorm",
    .min_inputs = 2,
    .max_inputs = 2,
    .infer = infer_norm,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_rms_norm,
    .flops = flops_per_element<4>,
};

constinit const Op kAttention{
    .name = "Attention",
    .min_inputs = 3,
    .max_inputs = 3 + kMaxAttentionMasks,
    .infer = infer_attention,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_attention,
    .flops = attention_flops,
};

Value* widened(Builder& builder, Value* x) {
  return dtype_bits(x->dtype()) == 16 ? cast(builder, x, DType::kFloat32) : x;
}

void evaluate_decomposition(const Evaluation& evaluation) {
  Graph graph;
  Builder builder(graph);
  std::vector<Value*> inputs;
  for (const Tensor& tensor : evaluation.inputs) {
    Value* input = graph.add_input("", {tensor.dtype(), to_shape(tensor.shape())});
    inputs.push_back(is_float(tensor.dtype()) ? cast(builder, input, DType::kFloat64) : input);
  }
  for (Value* output : evaluation.op.decompose(builder, inputs, evaluation.attributes)) {
    graph.add_output("", output);
  }
  const std::vector<Tensor> results = run_graph(graph, evaluation.inputs);
  for (size_t i = 0; i < results.size(); ++i) convert(results[i], evaluation.outputs[i]);
}

}  // namespace ridgeline::ops
