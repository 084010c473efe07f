#include "base/fail.h"
#include "ops/composite.h"
#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/rules.h"

namespace ridgeline::ops {
namespace {

std::vector<Type> infer_rotary(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, Domain::kFloats);
  for (const Value* input : node.inputs) expect_min_rank(*input, 1, "inputs");
  const Shape& shape = node.inputs[0]->shape();
  Shape angles = shape;
  angles.back() = same_size(node.inputs[1]->shape().back(), node.inputs[2]->shape().back(),
                            "the numbers of cosines and sines", assumptions);
  if (!assumptions.at_most(angles.back() * 2, shape.back())) {
    fail<ModelError>("expected at most one angle for two of the {} elements, but got {}",
                     shape.back().to_string(), angles.back().to_string());
  }
  expect_broadcast(node.inputs[1]->shape(), angles, assumptions);
  expect_broadcast(node.inputs[2]->shape(), angles, assumptions);
  return {{dtype, shape}};
}

std::vector<Value*> decompose_rotary(Builder& builder, std::span<Value* const> inputs,
                                     const Attributes& attributes) {
  Value* x = widened(builder, inputs[0]);
  Value* cos = widened(builder, inputs[1]);
  Value* sin = widened(builder, inputs[2]);
  const int last = x->rank() - 1;
  const Dim depth = x->shape().back();
  const Dim pairs = cos->shape().back();

  // A pair's two members get an axis of their own, after that of the pairs or ahead of it.
  const int members = attributes.integer("interleaved") != 0 ? last + 1 : last;
  Shape half = x->shape();
  half.back() = pairs;
  const auto with_members = [&](int64_t count) {
    Shape shape = half;
    shape.insert(shape.begin() + members, count);
    return shape;
  };
  Value* turning = slice_axis(builder, x, last, 0, pairs * 2);
  Value* paired = reshape(builder, turning, with_members(2));
  Value* a = reshape(builder, slice_axis(builder, paired, members, 0, 1), half);
  Value* b = reshape(builder, slice_axis(builder, paired, members, 1, 1), half);

  const auto mix = [&](const Op& op, Value* along, Value* across) {
    Value* sum =
        builder.add(op, {builder.add(kMul, {along, cos}), builder.add(kMul, {across, sin})});
    return reshape(builder, sum, with_members(1));
  };
  Value* result = concat(builder, {mix(kSub, a, b), mix(kAdd, b, a)}, members);
  result = reshape(builder, result, turning->shape());
  if (turning != x) {
    Value* rest = slice_axis(builder, x, last, pairs * 2, depth - pairs * 2);
    result = concat(builder, {result, rest}, last);
  }
  return {cast(builder, result, inputs[0]->dtype())};
}

// Four products and two sums for each pair.
double rotary_flops(const ConcreteShapes& shapes) {
  const Sizes& x = shapes.inputs[0];
  return 6 * static_cast<double>(count_between(x, 0, x.size() - 1) * shapes.inputs[1].back());
}

}  // namespace

constinit const Op kRotaryEmbedding{
    .name = "RotaryEmbedding",
    .min_inputs = 3,
    .max_inputs = 3,
    .infer = infer_rotary,
    .evaluate = evaluate_decomposition,
    .decompose = decompose_rotary,
    .flops = rotary_flops,
};

}  // namespace ridgeline::ops
