// The decomposition runs every expert and keeps the results of the chosen ones, so that no shape
// depends on the data. The costs are those of a kernel that runs only the chosen.
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "ops/composite.h"
#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/registry.h"
#include "ops/rules.h"
#include "ops/sources.h"

namespace ridgeline::ops {
namespace {

enum ExpertsPort : uint8_t { kRows, kLogits, kGate, kUp, kDown };

const Op& activation_of(const Attributes& attributes) {
  const std::string& name = attributes.text("activation");
  const Op* op = find_op(name);
  if (op == nullptr || !op->is_elementwise() || op->max_inputs != 1) {
    fail<ModelError>("expected an elementwise activation, but got '{}'", name);
  }
  return *op;
}

std::vector<Type> infer_experts(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, Domain::kFloats);
  expect_min_rank(*node.inputs[kRows], 1, "an input");
  expect_min_rank(*node.inputs[kGate], 3, "gate weights");
  const Shape& rows = node.inputs[kRows]->shape();
  const Dim experts = node.inputs[kGate]->shape()[0];
  const Dim inner = node.inputs[kGate]->shape()[2];
  Shape logits = rows;
  logits.back() = experts;
  expect_shape(*node.inputs[kLogits], logits, "logits", assumptions);
  expect_shape(*node.inputs[kGate], {experts, rows.back(), inner}, "gate weights", assumptions);
  expect_shape(*node.inputs[kUp], {experts, rows.back(), inner}, "up weights", assumptions);
  expect_shape(*node.inputs[kDown], {experts, inner, rows.back()}, "down weights", assumptions);
  const int64_t chosen = node.attributes.integer("chosen");
  if (chosen < 1 || !assumptions.at_most(chosen, experts)) {
    fail<ModelError>("expected 1 to {} chosen experts, but got {}", experts.to_string(), chosen);
  }
  activation_of(node.attributes);
  return {{dtype, rows}};
}

// Whether fewer than `chosen` experts rank ahead of each. `logits` is [experts, rows, 1].
Value* is_chosen(Builder& builder, Value* logits, int64_t chosen) {
  const Dim experts = logits->shape()[0];
  Value* rivals = transpose(builder, logits, {2, 1, 0});
  Value* order = iota(builder, 0, 1, experts);
  Value* earlier = builder.add(kLess, {order, reshape(builder, order, {experts, 1, 1})});
  Value* wins_tie = builder.add(kAnd, {builder.add(kEqual, {logits, rivals}), earlier});
  Value* ahead = builder.add(kOr, {builder.add(kLess, {logits, rivals}), wins_tie});
  Value* rank = reduce(builder, kReduceSum, cast(builder, ahead, DType::kInt64), {2});
  return builder.add(kLess, {rank, dims(builder, {chosen}, {})});
}

std::vector<Value*> decompose_experts(Builder& builder, std::span<Value* const> inputs,
                                      const Attributes& attributes) {
  const auto wide = [&](ExpertsPort port) { return widened(builder, inputs[port]); };
  const Shape shape = inputs[kRows]->shape();
  const Dim rows = product(std::span(shape).first(shape.size() - 1));
  Value* x = reshape(builder, wide(kRows), {rows, shape.back()});
  Value* logits = reshape(builder, wide(kLogits), {1, rows, inputs[kGate]->shape()[0]});
  logits = transpose(builder, logits, {2, 1, 0});

  Value* chosen = is_chosen(builder, logits, attributes.integer("chosen"));
  if (attributes.integer("normalize") != 0) {
    Value* never = builder.scalar(x->dtype(), -std::numeric_limits<double>::infinity());
    logits = builder.add(kWhere, {chosen, logits, never});
  }
  Value* weights = builder.add(kSoftmax, {logits}, {{"axis", int64_t{0}}});

  Value* gate = builder.add(activation_of(attributes), {builder.add(kMatMul, {x, wide(kGate)})});
  Value* inner = builder.add(kMul, {gate, builder.add(kMatMul, {x, wide(kUp)})});
  Value* results = builder.add(kMul, {builder.add(kMatMul, {inner, wide(kDown)}), weights});
  results = builder.add(kWhere, {chosen, results, builder.scalar(x->dtype(), 0)});
  Value* sum = reshape(builder, reduce(builder, kReduceSum, results, {0}), shape);
  return {cast(builder, sum, inputs[kRows]->dtype())};
}

double row_count(const ConcreteShapes& shapes) {
  const Sizes& rows = shapes.inputs[kRows];
  return static_cast<double>(count_between(rows, 0, rows.size() - 1));
}

// The three products of each chosen expert. The rest is smaller by a factor of the width.
double experts_flops(const ConcreteShapes& shapes) {
  const auto matrix = static_cast<double>(count_between(shapes.inputs[kGate], 1, 3));
  return row_count(shapes) * static_cast<double>(shapes.attributes.integer("chosen")) * 6 * matrix;
}

// An expert is read if any row chooses it. This is the mean for rows that choose at random.
double experts_read(const ConcreteShapes& shapes, int input) {
  const auto all = static_cast<double>(element_count(shapes.inputs[input]));
  if (input < kGate) return all;
  const double share = static_cast<double>(shapes.attributes.integer("chosen")) /
                       static_cast<double>(shapes.inputs[kGate][0]);
  return all * (1 - std::pow(1 - share, row_count(shapes)));
}

}  // namespace

constinit const Op kMixtureOfExperts{
    .name = "MixtureOfExperts",
    .min_inputs = 5,
    .max_inputs = 5,
    .infer = infer_experts,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_experts,
    .flops = experts_flops,
    .elements_read = experts_read,
};

}  // namespace ridgeline::ops
