// Merges the projections of one input into one MatMul, which reads the input once and splits
// between threads once. Each result becomes a Slice of it.
#include <algorithm>

#include "base/dtype.h"
#include "graph/formats.h"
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
      !is_foldable(node.inputs[1]) || node.inputs[1]->rank() != 2 || has_declared_format(node)) {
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

std::vector<Projection> projections_of(const Value& input) {
  std::vector<Projection> projections;
  for (const Node* user : input.users) {
    if (const std::optional<Projection> found = as_projection(*user)) projections.push_back(*found);
  }
  std::ranges::sort(projections, {}, [](const Projection& p) { return p.matmul->id; });
  return projections;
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
  Value* all = builder.add(ops::kMatMul, {input, ops::concat(builder, std::move(weights), 1)});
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
    const std::vector<Projection> projections = projections_of(*node->inputs[0]);
    if (projections.size() < 2) continue;
    Builder builder(editor.graph(), *node);
    editor.commit("merge_matmuls", *node, merged(builder, node->inputs[0], projections));
  }
}

}  // namespace ridgeline::rewriting
