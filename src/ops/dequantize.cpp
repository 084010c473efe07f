#include "ops/dequantize.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/limits.h"
#include "base/narrow.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/recode.h"
#include "ops/rules.h"
#include "ops/sources.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

bool has_one_element(const Value& value) {
  return std::ranges::all_of(value.shape(), [](const Dim& size) { return size == 1; });
}

std::vector<Type> infer_dequantize(const Node& node, Assumptions& assumptions) {
  const Value& codes = *node.inputs[0];
  const Sizes& blocks = node.attributes.integers("blocks");
  const DType to = node.attributes.dtype("to");
  if (!is_float(to) || !is_computable(to)) {
    fail<ModelError>("expected a result of floats, but got {}", dtype_name(to));
  }
  expect_entries("blocks", blocks.size(), codes.shape().size());
  Shape counts;
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    if (blocks[axis] < 0 || blocks[axis] > kMaxElements) {
      fail<ModelError>("its block size of {} is out of range", blocks[axis]);
    }
    counts.push_back(blocks[axis] == 0 ? Dim(1) : ceil_div(codes.shape()[axis], Dim(blocks[axis])));
  }
  expect_shape(*node.inputs[1], counts, "scales", assumptions);
  if (node.inputs.size() > 2) {
    const bool single = has_one_element(*node.inputs[2]);
    expect_shape(*node.inputs[2], single ? Shape(counts.size(), 1) : counts, "zero points",
                 assumptions);
  }
  return {{to, codes.shape()}};
}

void widen_into(const Tensor& from, const Tensor& floats) {
  if (!is_narrow(from.dtype())) return convert(from, floats);
  kNarrowCast.evaluate({kNarrowCast, {}, {&from, 1}, {&floats, 1}});
}

Tensor as_floats(const Tensor& tensor) {
  Tensor floats = Tensor::empty(DType::kFloat32, tensor.shape());
  widen_into(tensor, floats);
  return floats;
}

void evaluate_dequantize(const Evaluation& call) {
  const Tensor& out = call.outputs[0];
  const Tensor values =
      out.dtype() == DType::kFloat32 ? out : Tensor::empty(DType::kFloat32, out.shape());
  widen_into(call.inputs[0], values);
  const Tensor scales = as_floats(call.inputs[1]);
  const Tensor zeros =
      call.inputs.size() > 2 ? as_floats(call.inputs[2]) : Tensor::of<float>({}, {0.0F});

  Sizes blocks = call.attributes.integers("blocks");
  std::ranges::replace(blocks, 0, kMaxElements);
  const Sizes strides = row_major_strides(scales.shape());
  const int64_t length = out.rank() == 0 ? 1 : out.shape().back();
  const int64_t block = out.rank() == 0 ? 1 : blocks.back();
  const float* scale = scales.values<float>().data();
  const float* zero = zeros.values<float>().data();
  const int64_t zero_step = zeros.size() == 1 ? 0 : 1;
  float* value = values.mutable_values<float>().data();
  for (int64_t row = 0; row < out.size() / length; ++row) {
    int64_t at = 0;
    for (int64_t axis = out.rank() - 2, rest = row; axis >= 0; rest /= out.shape()[axis--]) {
      at += rest % out.shape()[axis] / blocks[axis] * strides[axis];
    }
    for (int64_t start = 0; start < length; start += block, ++at) {
      for (const float* end = value + std::min(block, length - start); value < end; ++value) {
        *value = (*value - zero[at * zero_step]) * scale[at];
      }
    }
  }
  if (out.dtype() != DType::kFloat32) convert(values, out);
}

Value* repeated_along(Builder& builder, Value* x, int64_t axis, int64_t count) {
  Shape joined = x->shape();
  Shape split = joined;
  split.insert(split.begin() + axis + 1, 1);
  x = reshape(builder, x, split);
  split[axis + 1] = count;
  joined[axis] = joined[axis] * count;
  return reshape(builder, broadcast(builder, x, std::move(split)), std::move(joined));
}

std::vector<Value*> decompose_dequantize(Builder& builder, std::span<Value* const> inputs,
                                         const Attributes& attributes) {
  const Sizes& blocks = attributes.integers("blocks");
  const Shape& shape = inputs[0]->shape();
  const auto spread = [&](Value* parameter) {
    parameter = cast(builder, parameter, DType::kFloat32);
    if (has_one_element(*parameter)) return reshape(builder, parameter, {});
    for (int64_t axis = 0; axis < std::ssize(blocks); ++axis) {
      if (blocks[axis] <= 1 || parameter->shape()[axis] == 1) continue;
      if (parameter->shape()[axis] * blocks[axis] == shape[axis]) {
        parameter = repeated_along(builder, parameter, axis, blocks[axis]);
        continue;
      }
      Value* block_of =
          builder.add(kDiv, {iota(builder, 0, 1, shape[axis]), dims(builder, {blocks[axis]}, {})});
      parameter = builder.add(kGather, {parameter, block_of}, {{"axis", axis}});
    }
    return parameter;
  };
  Value* x = cast(builder, inputs[0], DType::kFloat32);
  if (inputs.size() > 2) x = builder.add(kSub, {x, spread(inputs[2])});
  x = builder.add(kMul, {x, spread(inputs[1])});
  return {cast(builder, x, attributes.dtype("to"))};
}

std::vector<Type> infer_unpack_bits(const Node& node, Assumptions& /*assumptions*/) {
  const Value& bytes = *node.inputs[0];
  const DType to = node.attributes.dtype("to");
  const int bits = dtype_bits(to);
  if (bytes.dtype() != DType::kUint8 || (bits != 2 && bits != 4)) {
    fail<ModelError>("expected uint8 and a type of 2 or 4 bits, but got {} and {}",
                     dtype_name(bytes.dtype()), dtype_name(to));
  }
  expect_min_rank(bytes, 1, "bytes");
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  return {{to, shape}};
}

void evaluate_unpack_bits(const Evaluation& call) {
  const Tensor& out = call.outputs[0];
  ridgeline::unpack_bits(call.inputs[0].values<uint8_t>().data(), dtype_bits(out.dtype()),
                         out.size(), static_cast<uint8_t*>(out.mutable_data()));
}

}  // namespace

constinit const Op kDequantize{.name = "Dequantize",
                               .min_inputs = 2,
                               .max_inputs = 3,
                               .infer = infer_dequantize,
                               .evaluate = evaluate_dequantize,
                               .decompose = decompose_dequantize};

constinit const Op kUnpackBits{
    .name = "UnpackBits", .infer = infer_unpack_bits, .evaluate = evaluate_unpack_bits};

Value* dequantize(Builder& builder, Value* codes, Value* scales, Value* zero_points, Sizes blocks,
                  DType to) {
  std::vector<Value*> inputs{codes};
  for (Value* parameter : {scales, zero_points}) {
    if (parameter == nullptr) continue;
    inputs.push_back(has_one_element(*parameter)
                         ? reshape(builder, parameter, Shape(codes->rank(), 1))
                         : parameter);
  }
  return builder.add(kDequantize, std::move(inputs), {{"blocks", std::move(blocks)}, {"to", to}});
}

Value* unpack_bits(Builder& builder, Value* bytes, DType to) {
  return to == DType::kUint8 ? bytes : builder.add(kUnpackBits, {bytes}, {{"to", to}});
}

}  // namespace ridgeline::ops
