// Matrix products.
#include "ops/matmul.h"

#include <array>

#include "base/limits.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/transforms.h"

namespace ridgeline::onnx {
namespace {

// As in NumPy: a vector is a matrix of one row or column, and the result loses that axis.
Value* multiply(const Expansion& node, Value* a, Value* b) {
  expect_rank(a, 1, kMaxRank);
  expect_rank(b, 1, kMaxRank);
  const bool row = a->rank() == 1;
  const bool column = b->rank() == 1;
  Value* result =
      node.builder().add(ops::kMatMul, {row ? node.reshape(a, {1, a->shape()[0]}) : a,
                                        column ? node.reshape(b, {b->shape()[0], 1}) : b});
  Shape shape = result->shape();
  if (row) shape.erase(shape.end() - 2);
  if (column) shape.pop_back();
  return node.reshape(result, std::move(shape));
}

Value* transposed_if(const Expansion& node, Value* x, bool wanted) {
  if (!wanted || x->rank() < 2) return x;
  Sizes perm = axis_range(0, x->rank());
  std::swap(perm[x->rank() - 2], perm[x->rank() - 1]);
  return ops::transpose(node.builder(), x, std::move(perm));
}

Outputs matmul(Expansion& node) { return {multiply(node, node.input(0), node.input(1))}; }

Outputs gemm(Expansion& node) {
  if (node.opset() < 29) expect_rank(node.input(0), 2, 2);
  expect_rank(node.input(1), 2, 2);
  const DType dtype = node.input(0)->dtype();
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  const auto scaled = [&](Value* x, double factor) {
    if (alpha != 1 || beta != 1) x = node.widen(x);  // An integer would lose the fraction.
    return factor == 1 ? x : node.apply(ops::kMul, {x, factor});
  };
  Value* a = transposed_if(node, node.input(0), node.flag("transA"));
  Value* b = transposed_if(node, node.input(1), node.flag("transB"));
  Value* result = scaled(multiply(node, a, b), alpha);
  if (Value* c = node.optional_input(2); c != nullptr && beta != 0) {
    node.expect_broadcast(c, result->shape());
    result = node.apply(ops::kAdd, {result, scaled(c, beta)});
  }
  return {node.cast(result, dtype)};
}

Outputs determinant(Expansion& node) { return {node.apply(ops::kDeterminant, {node.input(0)})}; }

constexpr auto kMatmulTable = std::to_array<Operator>({
    {"Det", 11, determinant},
    {"Gemm", 7, gemm},
    {"MatMul", 1, matmul},
});

}  // namespace

std::span<const Operator> matmul_operators() { return kMatmulTable; }

}  // namespace ridgeline::onnx
