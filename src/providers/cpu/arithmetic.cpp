#include "providers/cpu/arithmetic.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/dtype.h"
#include "base/rounding.h"
#include "device/extensions.h"
#include "graph/coded_weight.h"
#include "graph/rounding.h"
#include "ops/elementwise.h"
#include "ops/products.h"
#include "providers/cpu/half_cast.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/bf16/pairs.h"

namespace ridgeline::cpu {
namespace {

// Part of one axis of an operand: evenly spaced in it, and in its panels.
struct AxisPiece {
  int64_t first;
  int64_t count;
  int64_t step;
  int64_t stored_first;
  int64_t stored_step;
};

// The 16-bit elements behind the weight, if the file has them as `dtype`. Where they are the
// weight's transpose, `shape` is made to say so.
Constant::Pointer file_halves(const Constant::Pointer& weight, DType dtype, RightOperands& shape) {
  const CodedWeight* coded = weight->coded();
  if (coded == nullptr || coded->scales || coded->codes->dtype() != dtype ||
      (coded->rounded_to != DType::kFloat32 && coded->rounded_to != dtype)) {
    return nullptr;
  }
  if (!coded->transposed) return coded->codes;
  shape.channel_stride = 1;
  shape.column_stride = shape.channels;
  return coded->codes;
}

// The weight's elements as `dtype`. A kernel may pack for another processor, so it is this host's
// routines that convert.
Tensor narrowed_weight(const Constant& weight, const Constant& narrow) {
  const CastLoop cast = find_half_cast(DType::kFloat32, narrow.dtype(), host_devices().front());
  if (cast == nullptr) return narrow.evaluate();
  const Tensor floats = weight.evaluate();
  Tensor halves = Tensor::empty(narrow.dtype(), narrow.shape());
  const void* from = floats.data();
  cast(&from, halves.mutable_data(), halves.size());
  return halves;
}

}  // namespace

Arithmetic::Arithmetic(const Node& node, const Device& device, bool native)
    : precision_(rounding_of(node)), gemm_(routines_for<GemmRoutines>(device.instructions)) {
  if (precision_ == Precision::kModel) return;
  if (native) {
    const auto& pairs = routines_for<PairRoutines>(kAvx512Bf16);
    gemm_ = pairs.gemm;
    round_rows_ = pairs.round_rows;
    layout_ = kPairs;
    return;
  }
  const auto& routines = routines_for<RoundingRoutines>(device.instructions);
  if (precision_ == Precision::kTf32) {
    round_rows_ = routines.round_tf32;
    return;
  }
  const bool bf16 = precision_ == Precision::kBf16;
  round_rows_ = bf16 ? routines.round_bf16 : routines.round_fp16;
  const auto widening = bf16 ? routines.multiply_bf16 : routines.multiply_fp16;
  if (widening != nullptr && ops::product_operands(node) == 2 && node.inputs[1]->is_constant()) {
    gemm_.multiply = widening;
    layout_ = bf16 ? kBf16Rows : kFp16Rows;
  }
}

void Arithmetic::pack_panel(const float* from, int64_t depth_stride, int64_t column_stride,
                            int64_t depth, int64_t columns, float* panel) const {
  gemm_.pack_panel(from, depth_stride, column_stride, depth, columns, panel);
  if (rounds() && layout_ == kFloats) round_rows_(panel, 0, panel, 0, 1, depth * gemm_.panel_width);
}

Permutation Arithmetic::permutation(const RightOperands& shape) const {
  const int64_t width = gemm_.panel_width;
  const int64_t row = layout_ == kPairs ? 2 * width : width;
  const int64_t tap = words(shape.channels) * row;
  const int64_t panel = shape.taps * tap;

  std::vector<AxisPiece> depths{{0, shape.channels, 1, 0, row}};
  if (layout_ == kPairs) {
    depths = {{0, words(shape.channels), 2, 1, row}, {1, shape.channels / 2, 2, 0, row}};
  }
  const auto columns_of = [&](int64_t filled) -> std::vector<AxisPiece> {
    if (layout_ != kBf16Rows) return {{0, filled, 1, 0, layout_ == kPairs ? 2 : 1}};
    return {{0, std::min(filled, width / 2), 1, 0, 2}, {width / 2, filled - width / 2, 1, 1, 2}};
  };

  Permutation blocks;
  const int64_t full = shape.columns / width;
  for (const auto [first, panels, filled] :
       {std::array{int64_t{0}, full, width}, std::array{full, int64_t{1}, shape.columns % width}}) {
    for (const AxisPiece& across : columns_of(filled)) {
      for (const AxisPiece& down : depths) {
        StridedBlock block{
            {shape.count, panels, shape.taps, down.count, across.count},
            (first * width + across.first) * shape.column_stride +
                down.first * shape.channel_stride,
            {shape.taps * shape.channels * shape.columns, width * shape.column_stride, 1,
             down.step * shape.channel_stride, shape.column_stride},
            first * panel + across.stored_first + down.stored_first,
            {ceil_div(shape.columns, width) * panel, panel, tap, down.stored_step,
             across.stored_step}};
        if (std::ranges::min(block.shape) > 0) blocks.push_back(std::move(block));
      }
    }
  }
  return blocks;
}

WeightStore::Bytes Arithmetic::packed(const Constant::Pointer& weight, RightOperands shape,
                                      WeightStore& store) const {
  const size_t bytes = sizeof(float) * shape.count *
                       packed_floats(shape.taps * words(shape.channels), shape.columns);
  const auto format = [&] {
    constexpr std::array kLayouts{"floats", "rows", "split rows", "pairs"};
    return fmt::format("{} {} in {} operands with strides {} and {}, in panels of {}",
                       to_string(precision_), kLayouts[layout_], shape.count, shape.channel_stride,
                       shape.column_stride, gemm_.panel_width);
  };
  const auto fill = [&](const Tensor& elements, std::byte* to) {
    std::memset(to, 0, bytes);
    permute(permutation(shape), elements.dtype(), elements.data(), to);
  };
  if (layout_ == kFloats) {
    return store.packed(*weight, format(), bytes,
                        [&](std::byte* to) { fill(rounded(weight->evaluate(), precision_), to); });
  }
  const DType dtype = dtype_of(precision_);
  if (const Constant::Pointer halves = file_halves(weight, dtype, shape)) {
    return store.packed(
        *halves, format(), bytes, [&](std::byte* to) { fill(halves->evaluate(), to); },
        permutation(shape));
  }
  const Constant::Pointer narrow = Constant::computed(ops::kCast, {{"to", dtype}}, {weight},
                                                      {{dtype, to_shape(weight->shape())}}, 0);
  return store.packed(
      *narrow, format(), bytes, [&](std::byte* to) { fill(narrowed_weight(*weight, *narrow), to); },
      permutation(shape));
}

KernelSpecs plain_and_native(KernelSpec spec) {
  spec.rounds = true;
  KernelSpec native = spec;
  native.extension = kAvx512Bf16;
  native.activation_formats = {DType::kBFloat16};
  native.accepts = [accepts = spec.accepts](const Chain& chain) {
    const auto agrees = [](const Node* node) {
      return rounding_of(*node) == Precision::kBf16 || !ops::can_round(*node);
    };
    const auto rounds = [](const Node* node) { return rounding_of(*node) == Precision::kBf16; };
    return std::ranges::any_of(chain.nodes, rounds) && std::ranges::all_of(chain.nodes, agrees) &&
           accepts(chain);
  };
  return {std::move(spec), std::move(native)};
}

}  // namespace ridgeline::cpu
