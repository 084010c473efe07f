// The register tile of every matrix product, in floats or doubles: a few left rows, each reached
// through a pointer, times one packed panel.
#pragma once

#include "providers/cpu/prefetch.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

template <class T>
constexpr hn::ScalableTag<T> kTag;
template <class T>
using VecOf = hn::Vec<hn::ScalableTag<T>>;
template <class T>
constexpr int64_t kLanesOf = HWY_LANES(T);

// The accumulators, one row of the panel and a broadcast must fit the 16 or 32 registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM ? 4 : 2;
template <class T>
constexpr int64_t kPanelWidthOf = kTileVectors * kLanesOf<T>;

// A turn of the inner loop takes this many rows of the panel, and prefetches this many lines.
constexpr int64_t kDepthUnroll = 4;
constexpr int64_t kLine = 64;
constexpr int64_t kPrefetchLines = (kTileVectors * int64_t{sizeof(Vec)} + kLine - 1) / kLine;

// How far each of `tiles` tiles prefetches in a turn, so that together they cover one panel.
constexpr int64_t prefetch_step_for(int64_t tiles) {
  constexpr int64_t kBytesPerTurn = kDepthUnroll * kTileVectors * sizeof(Vec);
  return HWY_MIN((kBytesPerTurn + tiles - 1) / tiles, kPrefetchLines * kLine);
}

HWY_API void multiply_into(VecOf<double>& sum, VecOf<double> a, VecOf<double> b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("vfmadd231pd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// One step along the depth. Products of narrower operands replace parts of it.
template <class T>
struct PlainStep {
  static constexpr int64_t kRow = kPanelWidthOf<T>;  // How far it moves along the panel.

  static HWY_INLINE VecOf<T> right(const T* row, int vector) {
    return hn::LoadU(kTag<T>, row + vector * kLanesOf<T>);
  }
  static HWY_INLINE void multiply(VecOf<T>& sum, VecOf<T> left, VecOf<T> right) {
    multiply_into(sum, left, right);
  }
};

template <class T, int kRows, int kVectors, class Step = PlainStep<T>>
HWY_API void accumulate(const T* const (&rows)[kRows], int64_t k, const T* panel,
                        VecOf<T> (&sums)[kRows][kVectors], Step /*step*/ = {}) {
  VecOf<T> right[kVectors];
  RIDGELINE_UNROLL
  for (int v = 0; v < kVectors; ++v) right[v] = Step::right(panel, v);
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const VecOf<T> left = hn::Set(kTag<T>, rows[r][k]);
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) Step::multiply(sums[r][v], left, right[v]);
  }
}

// Goes through `length` elements of the left rows from `offset` on, and moves `panel` and the
// prefetched address `ahead` along.
template <class T, int kRows, int kVectors, class Step = PlainStep<T>>
HWY_API void accumulate_along(const T* const (&rows)[kRows], int64_t offset, int64_t length,
                              const T*& panel, uintptr_t& ahead, int64_t prefetch_step,
                              VecOf<T> (&sums)[kRows][kVectors], Step step = {}) {
  constexpr int64_t kWidth = Step::kRow;
  int64_t k = offset;
  for (const int64_t end = k + (length & -kDepthUnroll); k != end;
       k += kDepthUnroll, panel += kDepthUnroll * kWidth, ahead += prefetch_step) {
    RIDGELINE_UNROLL
    for (int64_t u = 0; u < kDepthUnroll; ++u) {
      if (u < kPrefetchLines) prefetch(ahead + u * kLine);
      accumulate(rows, k + u, panel + u * kWidth, sums, step);
    }
  }
  for (const int64_t end = offset + length; k != end; ++k, panel += kWidth) {
    accumulate(rows, k, panel, sums, step);
  }
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
