// Losses.
#include <array>

#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

Value* likelihood_loss(Expansion& node, Value* logs) {
  expect_rank(logs, 2, kMaxRank);
  Value* labels = node.cast(node.input(1), DType::kInt64);
  Shape shape = logs->shape();
  shape.erase(shape.begin() + 1);
  node.expect_shape(labels, shape);
  Value* ignored =
      node.has("ignore_index")
          ? node.apply(kEqual, {labels, size_value(node, node.integer("ignore_index"))})
          : node.scalar(DType::kBool, 0);
  labels = node.apply(kWhere, {ignored, 0.0, labels});
  Value* weights = node.fill(node.scalar(logs->dtype(), 1), shape);
  if (Value* by_class = node.optional_input(2)) {
    node.expect_shape(by_class, {logs->shape()[1]});
    weights = pick(node, node.widen(by_class), 0, labels);
  }
  Value* picked = node.builder().add(kGatherElements, {logs, insert_axis(node, labels, 1)},
                                     {{"axis", int64_t{1}}});
  Value* losses = node.apply(kMul, {node.apply(kNeg, {node.reshape(picked, shape)}), weights});
  const auto counted = [&](Value* x) { return node.apply(kWhere, {ignored, 0.0, x}); };
  const auto total = [&](Value* x) {
    return node.reshape(reduce_over(node, kReduceSum, counted(x), axis_range(0, x->rank())), {});
  };
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  Value* result = reduction == "none" ? counted(losses) : total(losses);
  if (reduction == "mean") result = node.apply(kDiv, {result, total(weights)});
  return node.cast(result, node.input(0)->dtype());
}

Outputs negative_log_likelihood(Expansion& node) {
  return {likelihood_loss(node, node.widen(node.input(0)))};
}

Outputs softmax_cross_entropy(Expansion& node) {
  Value* logs =
      node.call("LogSoftmax", {node.widen(node.input(0))}, {attribute("axis", int64_t{1})});
  return {likelihood_loss(node, logs), node.cast(logs, node.input(0)->dtype())};
}

constexpr auto kStatisticsTable = std::to_array<Operator>({
    {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
});

}  // namespace

std::span<const Operator> statistics_operators() { return kStatisticsTable; }

}  // namespace ridgeline::onnx
