#include "providers/cpu/byte_panels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/os/memory.h"
#include "base/sizes.h"

namespace ridgeline::cpu {

CodeMatrices CodeMatrices::of_matmul(const Sizes& shape, const Sizes& strides) {
  const size_t rows = shape.size() - 2;
  return {LoopNest::merged(std::span(shape).first(rows), {&strides, 1}), shape.back(),
          strides.back(), shape[rows], strides[rows]};
}

CodeMatrices CodeMatrices::of_filters(const Sizes& shape, int64_t groups) {
  const int64_t taps = element_count(std::span(shape).subspan(2));
  const int64_t filters = shape[0] / groups;
  return {
      {{groups}, {{filters * shape[1] * taps}}}, filters, shape[1] * taps, shape[1], taps, taps};
}

BytePanels::BytePanels(const ByteGemmRoutines& gemm, const CodeMatrices& matrices, bool is_constant)
    : width_(gemm.panel_width),
      panel_count_(ceil_div(matrices.columns, width_)),
      slicing_(slicing_of(ceil_div(matrices.depth(), kStepDepth), width_)),
      slices_(is_constant && gemm.find_top_bits != nullptr
                  ? ceil_div(slicing_.steps, slicing_.slice_steps)
                  : 0),
      matrix_bytes_(
          round_up(schedule_offset(LeftCodes::kBelow128, panel_count_, 0), os::kCacheLine)) {}

int64_t BytePanels::slice_length(int64_t slice) const {
  return std::min(slicing_.slice_steps, slicing_.steps - slice * slicing_.slice_steps);
}

int64_t BytePanels::schedule_offset(LeftCodes left, int64_t panel, int64_t slice) const {
  if (left == LeftCodes::kBelow128) panel += panel_count_;
  return panel_count_ * (panel_bytes() + width_ * int64_t{sizeof(int32_t)}) +
         (panel * slices_ + slice) * slicing_.schedule_bytes;
}

const int32_t* BytePanels::column_sums(const std::byte* matrix) const {
  return reinterpret_cast<const int32_t*>(matrix + panel_count_ * panel_bytes());
}

void BytePanels::pack(const CodeMatrices& matrices, const uint8_t* codes, bool is_signed,
                      int64_t matrix, int64_t panel, std::byte* packed) const {
  packed += matrix * matrix_bytes_;
  const int64_t first = panel * width_;
  const int64_t filled = std::min(width_, matrices.columns - first);
  const int64_t column_stride = matrices.column_stride;
  const uint8_t flip = is_signed ? 0 : 0x80;
  auto* weights = reinterpret_cast<int8_t*>(packed + panel * panel_bytes());
  std::memset(weights, 0, panel_bytes());
  std::array<uint32_t, kSumColumns> sums{};
  for (int64_t tap = 0, k = 0; tap < matrices.taps && matrices.channels > 0; ++tap) {
    const uint8_t* from = codes + matrices.starts.offset(0, matrix) + first * column_stride + tap;
    for (int64_t channel = 0; channel < matrices.channels; ++channel, ++k) {
      const uint8_t* row = from + channel * matrices.channel_stride;
      int8_t* to = weights + k / kStepDepth * kStepDepth * width_ + k % kStepDepth;
      for (int64_t column = 0; column < filled; ++column) {
        const auto weight = static_cast<int8_t>(row[column * column_stride] ^ flip);
        to[column * kStepDepth] = weight;
        sums[column] += weight;
      }
    }
  }
  std::memcpy(const_cast<int32_t*>(column_sums(packed)) + first, sums.data(),
              width_ * sizeof(int32_t));
  for (int64_t slice = 0; slice < slices_; ++slice) {
    for (const LeftCodes left : {LeftCodes::kAny, LeftCodes::kBelow128}) {
      schedule_slice(weights + slice * slicing_.slice_steps * kStepDepth * width_,
                     slice_length(slice), width_, left,
                     reinterpret_cast<uint8_t*>(packed + schedule_offset(left, panel, slice)));
    }
  }
}

Permutation BytePanels::permutation(const CodeMatrices& matrices) const {
  if (matrices.taps > 1 && matrices.channels % kStepDepth != 0) return {};
  // The whole units of an axis, and what is left over.
  struct Cut {
    int64_t first;
    int64_t units;
    int64_t filled;
  };
  const auto cuts = [](int64_t size, int64_t unit) {
    return std::array{Cut{0, size / unit, unit}, Cut{size / unit, 1, size % unit}};
  };
  const int64_t step_bytes = kStepDepth * width_;
  const int64_t panel_stride = width_ * matrices.column_stride;
  const int64_t step_stride = kStepDepth * matrices.channel_stride;
  Permutation permutation;
  for (const Cut& panels : cuts(matrices.columns, width_)) {
    for (const Cut& steps : cuts(matrices.channels, kStepDepth)) {
      StridedBlock block{
          {matrices.count(), panels.units, matrices.taps, steps.units, steps.filled, panels.filled},
          panels.first * panel_stride + steps.first * step_stride,
          {matrices.depth() * matrices.columns, panel_stride, 1, step_stride,
           matrices.channel_stride, matrices.column_stride},
          panels.first * panel_bytes() + steps.first * step_bytes,
          {matrix_bytes_, panel_bytes(), matrices.channels * width_, step_bytes, 1, kStepDepth}};
      if (element_count(block.shape) > 0) permutation.push_back(std::move(block));
    }
  }
  return permutation;
}

ByteBlock BytePanels::block(const std::byte* matrix, int64_t column, int64_t columns,
                            LeftCodes left) const {
  const int64_t panel = column / width_;
  return {.panels = reinterpret_cast<const int8_t*>(matrix + panel * panel_bytes()),
          .panel_count = ceil_div(columns, width_),
          .slicing = slicing_,
          .schedules = has_schedules() ? reinterpret_cast<const uint8_t*>(
                                             matrix + schedule_offset(left, panel, 0))
                                       : nullptr};
}

std::optional<int64_t> BytePanels::saving_below_128(const std::byte* matrix) const {
  int64_t saving = 0;
  for (const LeftCodes left : {LeftCodes::kAny, LeftCodes::kBelow128}) {
    for (int64_t i = 0; i < panel_count_ * slices_; ++i) {
      const auto* schedule = reinterpret_cast<const uint8_t*>(matrix + schedule_offset(left, 0, i));
      const int64_t steps = slice_length(i % slices_);
      if (!is_safe_to_follow(schedule, steps)) return std::nullopt;
      saving += (left == LeftCodes::kAny ? 1 : -1) * cycles_of(schedule, steps);
    }
  }
  return saving;
}

}  // namespace ridgeline::cpu
