#include "formats/onnx/expand/formulas.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "ops/elementwise.h"
#include "ops/logarithms.h"
#include "ops/reduce.h"
#include "ops/sources.h"

namespace ridgeline::onnx {

using namespace ops;

Value* log_one_plus(const Expansion& node, Value* x) {
  return ops::log_one_plus(node.builder(), x);
}

Value* positions(const Expansion& node, const Dim& count, int trailing) {
  Shape shape(trailing + 1, 1);
  shape[0] = count;
  return node.reshape(iota(node.builder(), 0, 1, count), std::move(shape));
}

Value* diagonals(const Expansion& node, const Dim& rows, const Dim& columns) {
  return node.apply(kSub, {positions(node, columns, 0), positions(node, rows, 1)});
}

Value* per_channel(const Expansion& node, Value* vector, const Value* x) {
  expect_rank(vector, 1, 1);
  Shape shape(std::max(x->rank() - 1, 1), 1);
  if (x->rank() > 1) shape[0] = x->shape()[1];
  if (!node.builder().assumptions().equal(vector->shape()[0], shape[0])) {
    fail<ModelError>("it has {} channels, but parameters for {}", shape[0].to_string(),
                     vector->shape()[0].to_string());
  }
  shape[0] = vector->shape()[0];  // Which is fixed, even if the input's is a symbol.
  return node.reshape(vector, std::move(shape));
}

Value* merge_from(const Expansion& node, Value* x, int axis) {
  Shape shape = axes_between(x, 0, axis);
  shape.push_back(product(axes_between(x, axis, x->rank())));
  return node.reshape(x, std::move(shape));
}

Value* reduce_over(const Expansion& node, const Op& op, Value* x, Sizes axes) {
  std::ranges::sort(axes);
  return axes.empty() ? x : reduce(node.builder(), op, x, std::move(axes));
}

Value* magnitude_power(const Expansion& node, Value* x, int64_t p) {
  if (p < 1) fail<ModelError>("its attribute 'p' is {}, but must be positive", p);
  if (p == 2) return node.apply(kMul, {x, x});
  Value* magnitude = node.apply(kAbs, {x});
  return p == 1 ? magnitude : node.apply(kPow, {magnitude, static_cast<double>(p)});
}

Value* root(const Expansion& node, Value* x, int64_t p) {
  if (p == 1) return x;
  return p == 2 ? node.apply(kSqrt, {x}) : node.apply(kPow, {x, 1 / static_cast<double>(p)});
}

Sizes axis_range(int begin, int end) {
  Sizes axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

void fail_training_mode() {
  fail<UnsupportedError>("training mode is not supported; export the model in evaluation mode");
}

}  // namespace ridgeline::onnx
