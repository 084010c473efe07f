#include "providers/cpu/simd/bf16/pairs.h"

#include "providers/cpu/simd/extension.h"
#include "providers/cpu/simd/gemm_block.h"
#include "providers/cpu/simd/halves.h"
#include "providers/cpu/simd/transpose4.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

struct PairStep : PlainStep<float> {
  static HWY_INLINE void multiply(Vec& sum, Vec left, Vec right) {
    dot_bf16_into(sum, hn::BitCast(kI32, left), hn::BitCast(kI32, right));
  }
};

// The conversion leaves the earlier of two neighbours in the low half.
HWY_API Vec neighbours_paired(Vec first, Vec second) {
  return hn::BitCast(kF32, hn::RotateRight<16>(hn::BitCast(kWordLanes, to_bf16(first, second))));
}

HWY_API Vec lanes_paired(Vec earlier, Vec later) {
  const auto both = hn::BitCast(hn::ScalableTag<uint16_t>(), to_bf16(earlier, later));
  const auto high = hn::PromoteTo(kWordLanes, hn::LowerHalf(kHalfLanes, both));
  const auto low = hn::PromoteTo(kWordLanes, hn::UpperHalf(kHalfLanes, both));
  return hn::BitCast(kF32, hn::Or(hn::ShiftLeft<16>(high), low));
}

void pair_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t length) {
  const int64_t rest = length % (2 * kLanes);
  const int64_t whole = length - rest;
  for (int64_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < whole; i += 2 * kLanes) {
      store(neighbours_paired(load(from + i), load(from + i + kLanes)), to + i / 2);
    }
    if (rest == 0) continue;
    const Vec first = load_first(from + whole, HWY_MIN(rest, kLanes));
    const Vec second = rest > kLanes ? load_first(from + whole + kLanes, rest - kLanes) : zero();
    store_first(neighbours_paired(first, second), to + whole / 2, (rest + 1) / 2);
  }
}

void pair_contiguous_rows(const float* from, int64_t stride, int64_t depth, int64_t columns,
                          float* panel) {
  for (int64_t k = 0; k < depth; k += 2, panel += kPanelWidth) {
    const float* row = from + k * stride;
    for_each_vector(columns, [&](int64_t i, int64_t count) HWY_ATTR {
      const Vec later = k + 1 < depth ? load_first(row + stride + i, count) : zero();
      store(lanes_paired(load_first(row + i, count), later), panel + i);
    });
  }
}

// Pairing first leaves half as much to transpose.
void pair_columns(const float* from, int64_t depth_stride, int64_t column_stride, int64_t depth,
                  int64_t columns, float* panel) {
  constexpr int64_t kWords = 32;
  HWY_ALIGN float words[kPanelWidth * kWords];
  for (int64_t k = 0; k < depth; k += 2 * kWords, panel += kWords * kPanelWidth) {
    const int64_t length = HWY_MIN(2 * kWords, depth - k);
    if (depth_stride == 1) {
      pair_rows(from + k, column_stride, words, kWords, columns, length);
    } else {
      for (int64_t column = 0; column < columns; ++column) {
        float gathered[2 * kWords];
        for (int64_t i = 0; i < length; ++i) {
          gathered[i] = from[(k + i) * depth_stride + column * column_stride];
        }
        pair_rows(gathered, 0, words + column * kWords, 0, 1, length);
      }
    }
    transpose(words, kWords, panel, kPanelWidth, columns, (length + 1) / 2);
  }
}

void pack_pairs(const float* from, int64_t depth_stride, int64_t column_stride, int64_t depth,
                int64_t columns, float* panel) {
  if (columns < kPanelWidth) std::memset(panel, 0, (depth + 1) / 2 * kPanelWidth * sizeof(float));
  if (column_stride == 1) {
    pair_contiguous_rows(from, depth_stride, depth, columns, panel);
  } else {
    pair_columns(from, depth_stride, column_stride, depth, columns, panel);
  }
}

}  // namespace

constinit const PairRoutines PairRoutines::RIDGELINE_ISA{
    {kTileRows, kPanelWidth, multiply_block<PairStep>, pack_pairs}, pair_rows};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
