// Merges the projections of one input into one MatMul, which reads the input once and splits
// between threads once. Each result becomes a Slice of it.
#include <algorithm>

#include "base/dtype.h"
#include "graph/formats.h"
#include "ops/coded.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "rewrite/match.h"
#include "rewrite/passes.h"

namespace ridgeline::rewriting {
namespace {

struct Projection {
  const Node* matmul;
  Value* bias;  // Or null.
  Value* result;

  const Dim& width() const { return result->shape().back(); }
};

bool adds_bias(const Node& node, const Value& product) {
  return node.is(ops::kAdd) && is_foldable(node.inputs[1]) && node.output()->type == product.type &&
         varies_only_along(node.inputs[1]->shape(), product.rank() - 1, product.rank());
}

// Nothing if more elementwise work follows, which a Slice would keep out of the epilogue.
std::optional<Projection> as_projection(const Node& node) {
  if (!node.is(ops::kMatMul) || !is_float(node.output()->dtype()) || node.inputs[0]->constant ||
      !is_foldable(node.inputs[1]) || node.inputs[1]->rank() != 2) {
    return std::nullopt;
  }
  if (has_declared_format(node) && node.inputs[1]->constant->coded() == nullptr) {
    return std::nullopt;
  }
  Projection projection{&node, nullptr, node.output()};
  const Node* user = node.output()->only_user();
  if (user != nullptr && adds_bias(*user, *node.output())) {
    projection = {&node, user->inputs[1], user->output()};
  }
  const auto elementwise = [](const Node* next) { return next->op->is_elementwise(); };
  if (std::ranges::any_of(projection.result->users, elementwise)) return std::nullopt;
  return projection;
}

// Whether one product can stand for both: they compute alike, and their weights can be joined.
bool can_merge(const Node& a, const Node& b) {
  if (a.attributes.entries() != b.attributes.entries()) return false;
  const Constant::Pointer& left = a.inputs[1]->constant;
  const Constant::Pointer& right = b.inputs[1]->constant;
  if (left->coded() == nullptr || right->coded() == nullptr) return left->coded() == right->coded();
  return ops::join_coded({*left->coded(), *right->coded()}, 1).has_value();
}

// Those that can merge with `first`, which is among them if there are any.
std::vector<Projection> projections_like(const Node& first) {
  std::vector<Projection> projections;
  for (const Node* user : first.inputs[0]->users) {
    const std::optional<Projection> found = as_projection(*user);
    if (found && can_merge(first, *user)) projections.push_back(*found);
  }
  std::ranges::sort(projections, {}, [](const Projection& p) { return p.matmul->id; });
  return projections;
}

Value* joined_weights(Builder& builder, std::vector<Value*> weights) {
  if (weights[0]->constant->coded() == nullptr) return ops::concat(builder, std::move(weights), 1);
  std::vector<CodedWeight> coded;
  coded.reserve(weights.size());
  for (const Value* weight : weights) coded.push_back(*weight->constant->coded());
  return builder.constant(
      ops::keep_coded(ops::join_coded(std::move(coded), 1).value(), weights[0]->dtype()));
}

Value* bias_row(Builder& builder, const Projection& projection) {
  // Adding -0 changes no bit.
  Value* bias = projection.bias != nullptr ? projection.bias
                                           : builder.scalar(projection.result->dtype(), -0.0);
  bias = ops::reshape(builder, bias, {bias->constant->size()});
  // By its recipe, since folding would not store a long row of one number.
  return builder.constant(ops::broadcast(builder, bias, {projection.width()})->constant);
}

std::vector<Replacement> merged(Builder& builder, Value* input,
                                const std::vector<Projection>& projections) {
  std::vector<Value*> weights;
  std::vector<Value*> biases;
  const bool biased = std::ranges::any_of(projections, &Projection::bias);
  for (const Projection& projection : projections) {
    weights.push_back(projection.matmul->inputs[1]);
    if (biased) biases.push_back(bias_row(builder, projection));
  }
  Value* all = builder.add(ops::kMatMul, {input, joined_weights(builder, std::move(weights))},
                           projections[0].matmul->attributes);
  if (biased) all = builder.add(ops::kAdd, {all, ops::concat(builder, std::move(biases), 0)});

  std::vector<Replacement> replacements;
  Dim start = 0;
  for (const Projection& projection : projections) {
    Value* part = ops::slice_axis(builder, all, all->rank() - 1, start, projection.width());
    replacements.push_back({projection.result, part});
    start = start + projection.width();
  }
  return replacements;
}

}  // namespace

void merge_matmuls(Editor& editor) {
  // In order, so that the first projection of each input is the one that finds the others.
  for (Node* node : editor.graph().nodes()) {
    if (editor.at_limit()) return;
    if (node->removed || !as_projection(*node)) continue;
    const std::vector<Projection> projections = projections_like(*node);
    if (projections.size() < 2) continue;
    Builder builder(editor.graph(), *node);
    editor.commit("merge_matmuls", *node, merged(builder, node->inputs[0], projections));
  }
}

}  // namespace ridgeline::rewriting
