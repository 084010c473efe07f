#include "ops/matmul.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/checkpoint.h"
#include "base/os/memory.h"
#include "ops/elementwise.h"
#include "ops/multiply.h"
#include "ops/rules.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

// Columns of b that are multiplied together: a cache line of floats, whose sums fit in registers.
constexpr int64_t kPanel = 16;

template <class T>
std::array<T, kPanel> row_times_panel(const T* row, const T* panel, int64_t depth) {
  std::array<T, kPanel> sums{};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 16
    for (int64_t j = 0; j < kPanel; ++j) sums[j] += row[k] * panel[k * kPanel + j];
  }
  // Summed in the caller's own array, they could alias the operands and would not stay in
  // registers.
  return std::array<T, kPanel>(sums);
}

template <class T>
void multiply_in(const View& a, const View& b, const View& out) {
  const int64_t depth = a.shape[1];
  const size_t width = dtype_size(a.dtype);
  const Tensor rows = converted(Tensor::borrow(a.dtype, a.shape, a.data), kDTypeOf<T>);
  os::expect_room(depth * kPanel * (width + sizeof(T)));
  std::vector<std::byte> gathered(depth * kPanel * width);
  std::vector<T> panel(depth * kPanel);
  Pace pace;
  for (int64_t start = 0; start < b.shape[1]; start += kPanel) {
    const int64_t columns = std::min(kPanel, b.shape[1] - start);
    for (int64_t k = 0; k < depth; ++k) {
      copy_elements(b.as<std::byte>() + (k * b.strides[0] + start * b.strides[1]) * width,
                    b.strides[1], &gathered[k * kPanel * width], 1, columns, width);
    }
    convert(b.dtype, gathered.data(), kDTypeOf<T>, panel.data(), depth * kPanel);
    for (int64_t i = 0; i < a.shape[0]; ++i) {
      pace.add(depth * kPanel);
      const auto sums = row_times_panel(rows.values<T>().data() + i * depth, panel.data(), depth);
      convert(kDTypeOf<T>, sums.data(), out.dtype,
              out.as<std::byte>() + (i * out.strides[0] + start) * width, columns);
    }
  }
}

template <class List>
List leading(const List& list) {
  return {list.begin(), list.end() - 2};
}

std::vector<Type> infer_matmul(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, Domain::kNumbers);
  for (const Value* input : node.inputs) expect_min_rank(*input, 2, "matrices");
  if (node.attributes.has("int8_block") && node.attributes.integer("int8_block") < 1) {
    fail<ModelError>("expected a block of at least 1");
  }
  const Shape& a = node.inputs[0]->shape();
  const Shape& b = node.inputs[1]->shape();
  same_size(a.back(), b[b.size() - 2], "the inner sizes", assumptions);
  Shape shape = broadcast_shapes(leading(a), leading(b), assumptions);
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  return {{dtype, shape}};
}

// A block that holds NaN or infinity becomes NaN.
Tensor rounded_to_int8(const Tensor& rows, int64_t block) {
  constexpr float kSteps = 127;
  Tensor rounded = rows.clone();
  const int64_t depth = rows.shape().back();
  for (std::span rest = rounded.mutable_values<float>(); !rest.empty();) {
    for (int64_t k = 0; k < depth; k += block) {
      const std::span values = rest.subspan(k, std::min(block, depth - k));
      float most = 0;
      for (const float x : values) most = beats(std::fabs(x), most, true) ? std::fabs(x) : most;
      const float scale = most / kSteps;
      const float factor = std::min(kSteps / most, std::numeric_limits<float>::max());
      for (float& x : values) x = std::nearbyint(x * factor) * scale;
    }
    rest = rest.subspan(depth);
  }
  return rounded;
}

void evaluate_matmul(const Evaluation& call) {
  const Tensor a = call.attributes.has("int8_block")
                       ? rounded_to_int8(call.inputs[0], call.attributes.integer("int8_block"))
                       : call.inputs[0];
  const Tensor& b = call.inputs[1];
  const Tensor& out = call.outputs[0];
  const int64_t rows = a.shape()[a.rank() - 2];
  const int64_t depth = a.shape().back();
  const int64_t columns = b.shape().back();
  const auto batch_strides = [&](const Tensor& tensor) {
    return leading(View::of(tensor).broadcast_strides(out.rank()));
  };
  const LoopNest nest =
      LoopNest::merged(leading(out.shape()), std::array{batch_strides(a), batch_strides(b)});
  int64_t written = 0;
  Pace pace;
  for (int64_t row = 0; written < out.size(); ++row) {
    for (int64_t i = 0; i < nest.row_length(); ++i, written += rows * columns) {
      pace.add(rows * depth + depth * columns + rows * columns);
      const auto at = [&](size_t operand) {
        return nest.row_offset(operand, row) + i * nest.strides[operand].back();
      };
      multiply(matrix_at(a, at(0), rows, depth), matrix_at(b, at(1), depth, columns),
               matrix_at(out, written, rows, columns));
    }
  }
}

}  // namespace

constinit const Op kMatMul{
    .name = "MatMul",
    .min_inputs = 2,
    .max_inputs = 2,
    .infer = infer_matmul,
    .evaluate = evaluate_matmul,
    .flops =
        [](const ConcreteShapes& shapes) {
          return 2 * output_count(shapes) * static_cast<double>(shapes.inputs[0].back());
        },
};

void multiply(const View& a, const View& b, const View& out) {
  if (is_float(a.dtype)) {
    multiply_in<double>(a, b, out);
  } else {
    multiply_in<uint64_t>(a, b, out);
  }
}

View matrix_at(const Tensor& tensor, int64_t offset, int64_t rows, int64_t columns, Sizes strides) {
  auto* first = static_cast<std::byte*>(tensor.mutable_data());
  if (tensor.size() > 0) first += offset * dtype_size(tensor.dtype());
  if (strides.empty()) strides = {columns, 1};
  return {tensor.dtype(), first, {rows, columns}, std::move(strides)};
}

}  // namespace ridgeline::ops
