#include "providers/cpu/simd/peak.h"

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// More independent chains than latency times units, on every core that we know.
constexpr int kChains = HWY_ARCH_ARM ? 24 : 12;
constexpr int kStreams = 4;

template <int kCount>
HWY_API float total(const Vec (&chains)[kCount]) {
  Vec sum = zero();
  RIDGELINE_UNROLL
  for (const Vec& chain : chains) sum = hn::Add(sum, chain);
  return hn::GetLane(hn::SumOfLanes(kF32, sum));
}

float compute_fmas(int64_t turns, float seed) {
  Vec chains[kChains];
  RIDGELINE_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = splat(seed + static_cast<float>(i));
  const Vec factor = splat(seed);
  for (int64_t turn = 0; turn < turns; ++turn) {
    RIDGELINE_UNROLL
    for (Vec& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  return total(chains);
}

// Several streams keep more misses in flight than one.
float read_memory(const float* from, int64_t length) {
  Vec sums[kStreams];
  RIDGELINE_UNROLL
  for (Vec& sum : sums) sum = zero();
  const int64_t part = length / kStreams;
  for (int64_t i = 0; i < part; i += kLanes) {
    RIDGELINE_UNROLL
    for (int s = 0; s < kStreams; ++s) sums[s] = hn::Add(sums[s], load(from + s * part + i));
  }
  return total(sums);
}

// The addition keeps it from becoming a memcpy, which bypasses the caches as few kernels do.
void copy_memory(const float* from, float* to, int64_t length) {
  for (int64_t i = 0; i < length; i += kStreams * kLanes) {
    RIDGELINE_UNROLL
    for (int64_t v = 0; v < kStreams * kLanes; v += kLanes) {
      store(hn::Add(load(from + i + v), splat(1)), to + i + v);
    }
  }
}

}  // namespace

constinit const PeakRoutines PeakRoutines::RIDGELINE_ISA{2 * kLanes * kChains, compute_fmas,
                                                         read_memory, copy_memory};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
