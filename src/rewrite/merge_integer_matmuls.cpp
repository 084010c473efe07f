// Merges the integer projections of one dynamically quantised input, such as Q, K and V. Each
// column keeps its own zero point, scale and bias, so no bit changes.
#include <algorithm>
#include <optional>
#include <vector>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "rewrite/match.h"
#include "rewrite/quantized.h"

namespace ridgeline::rewriting {
namespace {

// Cast(IntegerMatMul(codes, weights, zero, weights' zero)) · (scale · weights' scale) + bias
struct ScaledProjection {
  const Node* matmul;
  Value* weight_scale;
  Value* bias;  // Or null.
  Value* result;

  const Dim& width() const { return result->shape().back(); }
};

Value* operand_beside(const Node& node, const Value* known) {
  return node.inputs[node.inputs[0] == known ? 1 : 0];
}

// The one user of `x`, if it applies `op` and leaves the shape alone.
const Node* followed_by(const Value* x, const Op& op) {
  const Node* user = x->only_user();
  return user != nullptr && user->is(op) && user->output()->shape() == x->shape() ? user : nullptr;
}

// Nothing if more elementwise work follows, which a Slice would keep out of the epilogue.
std::optional<ScaledProjection> as_scaled_projection(const Node& node, const Node& quantize) {
  if (!node.is(ops::kIntegerMatMul) || node.inputs[0] != quantize.outputs[0] ||
      node.inputs[2] != quantize.outputs[2] || node.inputs[1]->rank() != 2 ||
      !is_foldable(node.inputs[1]) || !is_foldable(node.inputs[3])) {
    return std::nullopt;
  }
  const int rank = node.output()->rank();
  const auto is_by_column = [&](const Value* value) {
    return is_foldable(value) && varies_only_along(value->shape(), rank - 1, rank);
  };
  const Node* cast = followed_by(node.output(), ops::kCast);
  const Node* scaling = cast != nullptr ? followed_by(cast->output(), ops::kMul) : nullptr;
  const Node* scale =
      scaling != nullptr ? made_by(operand_beside(*scaling, cast->output()), ops::kMul) : nullptr;
  if (scale == nullptr || scale->inputs[0] != quantize.outputs[1] ||
      !is_by_column(scale->inputs[1])) {
    return std::nullopt;
  }
  ScaledProjection projection{&node, scale->inputs[1], nullptr, scaling->output()};
  const Node* add = followed_by(projection.result, ops::kAdd);
  if (add != nullptr && is_by_column(add->inputs[1])) {
    projection.bias = add->inputs[1];
    projection.result = add->output();
  }
  const auto is_elementwise = [](const Node* next) { return next->op->is_elementwise(); };
  if (std::ranges::any_of(projection.result->users, is_elementwise)) return std::nullopt;
  return projection;
}

// One element for each column of all the projections.
template <class Parameter>
Value* side_by_side(Builder& builder, const std::vector<ScaledProjection>& projections,
                    const Parameter& parameter_of) {
  std::vector<Value*> rows;
  for (const ScaledProjection& projection : projections) {
    Value* given = parameter_of(projection);
    given = ops::reshape(builder, given, {given->constant->size()});
    // By its recipe, since folding would not store a long row of one number.
    rows.push_back(
        builder.constant(ops::broadcast(builder, given, {projection.width()})->constant));
  }
  return ops::concat(builder, std::move(rows), 0);
}

std::vector<Replacement> joined(Builder& builder, const Node& quantize,
                                const std::vector<ScaledProjection>& projections) {
  std::vector<Value*> weights(projections.size());
  std::ranges::transform(projections, weights.begin(),
                         [](const ScaledProjection& each) { return each.matmul->inputs[1]; });
  Value* zeros = side_by_side(builder, projections,
                              [](const ScaledProjection& each) { return each.matmul->inputs[3]; });
  Value* scales = side_by_side(builder, projections,
                               [](const ScaledProjection& each) { return each.weight_scale; });
  Value* all = builder.add(ops::kIntegerMatMul,
                           {quantize.outputs[0], ops::concat(builder, std::move(weights), 1),
                            quantize.outputs[2], zeros});
  all = builder.add(ops::kMul, {ops::cast(builder, all, DType::kFloat32),
                                builder.add(ops::kMul, {quantize.outputs[1], scales})});
  if (std::ranges::any_of(projections, &ScaledProjection::bias)) {
    const auto bias_of = [&](const ScaledProjection& each) {
      return each.bias != nullptr ? each.bias : builder.scalar(DType::kFloat32, -0.0);
    };
    all = builder.add(ops::kAdd, {all, side_by_side(builder, projections, bias_of)});
  }
  std::vector<Replacement> replacements;
  for (Dim start = 0; const ScaledProjection& each : projections) {
    replacements.push_back(
        {each.result, ops::slice_axis(builder, all, all->rank() - 1, start, each.width())});
    start = start + each.width();
  }
  return replacements;
}

// ONNX Runtime's DynamicQuantizeMatMul quantises its input anew for each projection.
void merge_quantizations(Editor& editor, const Node& first) {
  for (Node* twin : std::vector(first.inputs[0]->users)) {
    if (twin == &first || twin->removed || !twin->is(ops::kDynamicQuantize)) continue;
    if (editor.at_limit()) return;
    std::vector<Replacement> replacements(first.outputs.size());
    for (size_t i = 0; i < replacements.size(); ++i) {
      replacements[i] = {twin->outputs[i], first.outputs[i]};
    }
    editor.commit("merge_quantizations", *twin, replacements);
  }
}

}  // namespace

void merge_integer_matmuls(Editor& editor) {
  for (Node* node : editor.graph().nodes()) {
    if (node->removed) continue;
    if (node->is(ops::kDynamicQuantize)) merge_quantizations(editor, *node);
    if (editor.at_limit()) return;
    // In order, so that the first projection of each input is the one that finds the others.
    const Node* quantize =
        node->is(ops::kIntegerMatMul) ? made_by(node->inputs[0], ops::kDynamicQuantize) : nullptr;
    if (quantize == nullptr || !as_scaled_projection(*node, *quantize)) continue;
    std::vector<ScaledProjection> projections;
    for (const Node* user : quantize->output()->users) {
      const auto found = as_scaled_projection(*user, *quantize);
      if (found && user->inputs[1]->dtype() == node->inputs[1]->dtype())
        projections.push_back(*found);
    }
    if (projections.size() < 2) continue;
    std::ranges::sort(projections, {},
                      [](const ScaledProjection& each) { return each.matmul->id; });
    Builder builder(editor.graph(), *node);
    editor.commit("merge_integer_matmuls", *node, joined(builder, *quantize, projections));
  }
}

}  // namespace ridgeline::rewriting
