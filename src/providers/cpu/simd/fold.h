// Reductions of a row, in the order of reduction_order.h.
#pragma once

#include <limits>

#include "providers/cpu/reduction_order.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

struct Sum {
  static constexpr float kIdentity = 0;
  HWY_INLINE static Vec combine(Vec a, Vec b) { return hn::Add(a, b); }
  HWY_INLINE static float combine(float a, float b) { return a + b; }
};

// Skips NaN, which is enough where the NaN reaches the result by another way.
struct Largest {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  HWY_INLINE static Vec combine(Vec a, Vec b) { return at_least(a, b); }
  HWY_INLINE static float combine(float a, float b) { return b > a ? b : a; }
};

// Folds `term(i, count)`, a vector of the elements from i on, over [begin, end) within one chunk.
template <class Fold, class Term>
HWY_API float fold_chunk(int64_t begin, int64_t end, const Term& term) {
  constexpr int64_t kVectors = kReductionLanes / kLanes;
  const Vec identity = splat(Fold::kIdentity);
  Vec lanes[kVectors];
  RIDGELINE_UNROLL
  for (Vec& lane : lanes) lane = identity;
  int64_t i = begin;
  for (; i + kReductionLanes <= end; i += kReductionLanes) {
    RIDGELINE_UNROLL
    for (int64_t v = 0; v < kVectors; ++v) {
      lanes[v] = Fold::combine(lanes[v], term(i + v * kLanes, kLanes));
    }
  }
  RIDGELINE_UNROLL
  for (int64_t v = 0; v < kVectors; ++v, i += kLanes) {
    if (i >= end) break;
    const int64_t count = HWY_MIN(kLanes, end - i);
    lanes[v] =
        Fold::combine(lanes[v], hn::IfThenElse(first_lanes(count), term(i, count), identity));
  }

  RIDGELINE_UNROLL
  for (int64_t half = kVectors / 2; half > 0; half /= 2) {
    RIDGELINE_UNROLL
    for (int64_t v = 0; v < half; ++v) lanes[v] = Fold::combine(lanes[v], lanes[v + half]);
  }
  float last[kLanes];
  store(lanes[0], last);
  RIDGELINE_UNROLL
  for (int64_t half = kLanes / 2; half > 0; half /= 2) {
    RIDGELINE_UNROLL
    for (int64_t j = 0; j < half; ++j) last[j] = Fold::combine(last[j], last[j + half]);
  }
  return last[0];
}

template <class Term>
HWY_API double sum_of(int64_t length, const Term& term) {
  double sum = 0;
  for (int64_t begin = 0; begin < length; begin += kReductionChunk) {
    sum +=
        static_cast<double>(fold_chunk<Sum>(begin, HWY_MIN(length, begin + kReductionChunk), term));
  }
  return sum;
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
