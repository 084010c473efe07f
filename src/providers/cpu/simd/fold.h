// Reductions of a row, in the order of reduction_order.h.
#pragma once

#include <limits>

#include "providers/cpu/reduction_order.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int32_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

struct Sum {
  static constexpr float kIdentity = 0;
  HWY_INLINE static Vec combine(Vec a, Vec b) { return hn::Add(a, b); }
};

// Skips NaN, which is enough where the NaN reaches the result by another way.
struct Largest {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  HWY_INLINE static Vec combine(Vec a, Vec b) { return at_least(a, b); }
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
  Vec last = lanes[0];
  RIDGELINE_UNROLL
  for (int32_t half = kLanes / 2; half > 0; half /= 2) {
    const Ints partners = hn::Xor(hn::LoadU(kI32, kLaneNumbers), hn::Set(kI32, half));
    last = Fold::combine(last, hn::TableLookupLanes(last, hn::IndicesFromVec(kF32, partners)));
  }
  return hn::GetLane(last);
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
