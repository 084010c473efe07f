#include "providers/cpu/simd/reduce.h"

#include "providers/cpu/simd/fold.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

struct Min {
  static constexpr float kIdentity = std::numeric_limits<float>::infinity();
  HWY_INLINE static Vec combine(Vec a, Vec b) { return minimum(a, b); }
};

struct Max {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  HWY_INLINE static Vec combine(Vec a, Vec b) { return maximum(a, b); }
};

template <class Fold>
HWY_FLATTEN float fold(const float* from, int64_t length) {
  return fold_chunk<Fold>(
      0, length, [&](int64_t i, int64_t count) HWY_ATTR { return load_first(from + i, count); });
}

}  // namespace

constinit const ReduceRoutines ReduceRoutines::RIDGELINE_ISA{fold<Sum>, fold<Min>, fold<Max>};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
